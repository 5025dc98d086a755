MATCH (s:KgEntity)-[f:FACT]->(o:KgEntity)
WHERE f.probability = 0 AND f.verdict IS NULL
RETURN s.name, f.relation, o.name
