MATCH (s:KgEntity)-[p:PREDICTED]->(o:KgEntity)
RETURN s.name AS subject, p.relation AS relation, o.name AS object, p.probability AS best,
  p.model, p.reason
ORDER BY best DESC, subject, relation, object
LIMIT $top
