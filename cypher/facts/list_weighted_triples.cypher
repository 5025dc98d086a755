// The empty string names no relation, so here it matches every relation.
MATCH (s:KgEntity)-[f:FACT]->(o:KgEntity)
WHERE f.probability > 0 AND ('' IN $relations OR f.relation IN $relations)
RETURN s.name, f.relation, o.name, f.probability
