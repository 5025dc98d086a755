MATCH (s:KgExported)
WHERE s.kg_store IS NULL
MATCH (s)-[r]->(o:KgExported)
WHERE r.kg_exported
RETURN s.name, type(r), o.name
