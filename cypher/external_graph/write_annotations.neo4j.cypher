// The id may have been reassigned to another relationship since it was read.
UNWIND $rows AS row
MATCH (a)-[r]->(b)
WHERE elementId(r) = row.id AND type(r) = row.type
  AND [n IN [a, b] | head([key IN $keys WHERE n[key] IS NOT NULL | n[key]] + [''])] = row.keys
SET r.kg_probability = row.values[0], r.kg_basis = row.values[1], r.kg_plausibility = row.values[2]
RETURN count(r)
