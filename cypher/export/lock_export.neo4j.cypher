// No entity has an empty name. The constraint's lock on it lasts until the transaction ends.
MERGE (n:KgExported {kg_store: $store, name: ''})
DELETE n
