UNWIND $rows AS id
MATCH (n)
WHERE elementId(n) = id
WITH n, coalesce(n.kg_labels, []) AS exported_labels
REMOVE n:$(exported_labels), n.title, n.kg_labels
