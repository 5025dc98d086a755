MATCH (:KgEntity)-[f:FACT]->(:KgEntity)
WHERE f.basis <> 'certain'
RETURN count(f)
