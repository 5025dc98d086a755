// A node that was reset and not written again is gone, unless a user's relationship needs it.
UNWIND $rows AS id
MATCH (n)
WHERE elementId(n) = id AND n.kg_labels IS NULL AND NOT EXISTS { (n)--() }
DELETE n
