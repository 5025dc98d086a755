MATCH (s:KgExported {kg_store: $store})-[r]->(o:KgExported {kg_store: $store})
WHERE r.kg_exported
RETURN elementId(r), s.name, type(r), o.name, <relationship_values>
