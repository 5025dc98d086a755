// A store that already has an export claims nothing. A label that is none of its types may be a user's.
MATCH (n:KgExported)
WHERE n.kg_store IS NULL AND NOT EXISTS { (:KgExported {kg_store: $store}) }
WITH collect(n) AS nodes
UNWIND nodes AS n
SET n.kg_store = $store, n.kg_labels = [label IN labels(n) WHERE label IN $types]
