UNWIND $rows AS row
WITH row[0] AS name, row[1] AS title, row[2] AS labels
MERGE (n:KgExported {kg_store: $store, name: name})
SET n.title = title, n.kg_labels = labels, n:$(labels)
