MATCH (s:KgEntity {name: $subject})-[f:FACT]->(o:KgEntity)
WHERE f.relation = coalesce($relation, f.relation) AND f.probability > 0
RETURN offset(id(f)), f.probability, f.relation, o.name
