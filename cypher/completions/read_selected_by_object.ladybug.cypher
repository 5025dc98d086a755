MATCH (s:KgEntity)-[f:FACT]->(o:KgEntity {name: $object})
WHERE offset(id(f)) IN $edges
RETURN s.name, f.relation, o.name, f.probability, f.basis, f.marginal, f.p_true, f.sources,
  s.title, o.title
