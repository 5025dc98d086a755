// The matches of complete_reverse.cypher, unsorted and without shares. Ladybug reuses the plan of
// a statement with no aggregate, which makes this ten times as fast.
MATCH (s:KgEntity)-[f:FACT]->(o:KgEntity {name: $object})
WHERE f.relation = coalesce($relation, f.relation) AND f.probability > 0
RETURN s.name, f.relation, o.name, f.probability, f.basis, f.marginal, f.p_true, f.sources,
  s.title, o.title
