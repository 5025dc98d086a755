CREATE INDEX exported_names IF NOT EXISTS FOR (n:KgExported) ON (n.name)
