MATCH (:KgEntity)-[f:FACT]->(:KgEntity)
RETURN count(f)
