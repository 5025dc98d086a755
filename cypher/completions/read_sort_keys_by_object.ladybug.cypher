MATCH (s:KgEntity)-[f:FACT]->(o:KgEntity {name: $object})
WHERE f.relation = coalesce($relation, f.relation) AND f.probability > 0
RETURN offset(id(f)), f.probability, s.name, f.relation
