MATCH (s:KgEntity)-[f:FACT]->(o:KgEntity)
WHERE f.basis = 'certain' AND size(f.sources) > 1
RETURN s.name, f.relation, o.name
