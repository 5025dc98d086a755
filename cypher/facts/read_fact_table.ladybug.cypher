MATCH (s:KgEntity)-[f:FACT]->(o:KgEntity)
RETURN s.name AS subject, f.relation AS relation, o.name AS object, f.probability AS probability
