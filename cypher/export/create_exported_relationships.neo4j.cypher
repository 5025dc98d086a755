UNWIND $rows AS row
WITH row, row[0] AS subject, row[1] AS type, row[2] AS object
MATCH (s:KgExported {kg_store: $store, name: subject}) USING INDEX SEEK s:KgExported(kg_store, name)
MATCH (o:KgExported {kg_store: $store, name: object}) USING INDEX SEEK o:KgExported(kg_store, name)
CREATE (s)-[r:$(type)]->(o)
SET r = {<relationship_map>, kg_exported: true}
