// With a label on one end only, Neo4j answers from its stored counts.
MATCH (:KgEntity)-[f:FACT]->()
RETURN count(f)
