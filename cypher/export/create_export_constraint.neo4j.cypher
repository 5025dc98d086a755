CREATE CONSTRAINT exported_by_store IF NOT EXISTS
FOR (n:KgExported) REQUIRE (n.kg_store, n.name) IS UNIQUE
