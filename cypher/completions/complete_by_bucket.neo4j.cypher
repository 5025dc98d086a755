// complete.cypher for a small $top, in one pass over a hub. The matches fall into ordered buckets of
// probability, and only the best buckets are sorted. Those at 1 fall into a bucket for each relation.
MATCH (s:KgEntity {name: $subject})-[f:FACT]->()
WHERE $relation IS NULL OR f.relation = $relation
WITH f, f.probability AS p
WHERE p > 0
WITH CASE WHEN p = 1 THEN f.relation ELSE -toInteger(100 * p) END AS bucket,
  collect(f) AS facts, sum(p) AS mass
// Text sorts before numbers.
WITH bucket, facts, mass
ORDER BY bucket
WITH sum(mass) AS total, collect({bucket: bucket, facts: facts})[..$top] AS best
UNWIND range(0, size(best) - 1) AS bucket_index
WITH total, best, bucket_index, best[bucket_index].bucket IS :: INTEGER AS is_mixed
WHERE reduce(fact_count = 0, earlier IN best[..bucket_index] | fact_count + size(earlier.facts)) < $top
UNWIND best[bucket_index].facts AS f
WITH total, f
ORDER BY bucket_index, CASE WHEN is_mixed THEN [-f.probability, f.relation] END, endNode(f).name
LIMIT $top
OPTIONAL MATCH (r:KgRelation {name: f.relation})
RETURN startNode(f).name AS subject, f.relation AS relation, endNode(f).name AS object,
  f.probability AS probability, f.probability / total AS share, f.basis AS basis,
  f.marginal AS marginal, f.p_true AS p_true, f.sources AS sources,
  startNode(f).title AS subject_title, r.title AS relation_title, endNode(f).title AS object_title
ORDER BY probability DESC, relation, object
