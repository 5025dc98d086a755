// The missing facts that `kgstore infer` found for an entity. $relation may be null.
// :param {subject: 'Portugal', relation: null, top: 10}
MATCH (s:KgEntity {name: $subject})-[p:PREDICTED]->(o:KgEntity)
WHERE p.relation = coalesce($relation, p.relation)
RETURN s.name AS subject, p.relation AS relation, o.name AS object, o.title AS object_title,
  p.probability AS probability, p.reason AS reason
ORDER BY probability DESC, relation, object
LIMIT $top
