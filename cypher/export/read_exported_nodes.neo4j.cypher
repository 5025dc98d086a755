MATCH (n:KgExported {kg_store: $store})
RETURN elementId(n), n.name, n.title, [label IN n.kg_labels WHERE label IN labels(n)]
