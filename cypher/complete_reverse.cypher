// The facts that end with an object, best first. A null relation matches every relation.
// In Neo4j Browser, first run  :param {object: 'Austria', relation: 'borders', top: 10}
MATCH (s)-[f:FACT]->(o:KgEntity {name: $object})
WHERE f.relation = coalesce($relation, f.relation) AND f.probability > 0
WITH sum(f.probability) AS total
MATCH (s)-[f:FACT]->(o:KgEntity {name: $object})
WHERE f.relation = coalesce($relation, f.relation) AND f.probability > 0
WITH s.name AS subject, f.relation AS relation, o.name AS object, f.probability AS probability,
  s, f, o, total
ORDER BY probability DESC, subject, relation, object
LIMIT $top
OPTIONAL MATCH (r:KgRelation {name: relation})
RETURN subject, relation, object, probability, probability / total AS share, f.basis AS basis,
  f.marginal AS marginal, f.p_true AS p_true, f.sources AS sources,
  s.title AS subject_title, r.title AS relation_title, o.title AS object_title
ORDER BY probability DESC, subject, relation, object
