MATCH (s:KgEntity)-[f:FACT]->(:KgEntity)
RETURN s.name, collect(DISTINCT f.relation)
