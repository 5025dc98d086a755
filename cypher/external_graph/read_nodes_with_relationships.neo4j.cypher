// One statement, since an element id holds only within a transaction.
MATCH (n)
WHERE NOT n:KgEntity|KgRelation|KgType|KgSource|KgName|KgPrompt|KgSample|KgVerdict|KgStore|KgLock
  AND NOT n:KgExported
RETURN elementId(n), labels(n), head([key IN $keys WHERE n[key] IS NOT NULL | n[key]] + ['']),
  n[$title], n[$tenant_key], [(n)-[r]->(other) | [
    elementId(other), type(r), r[$relation], r[$weight],
    CASE WHEN r.expired_at IS NULL THEN toStringOrNull(r.invalid_at) ELSE 'expired' END,
    CASE WHEN $to_annotate THEN [elementId(r), r.kg_probability, r.kg_basis, r.kg_plausibility] END
  ]]
