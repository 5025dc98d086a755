// Each subject is looked up once, and facts with equal properties share one map of them.
UNWIND $rows AS row
MATCH (s:KgEntity {name: row.subject})
UNWIND row.facts AS fact
MATCH (o:KgEntity {name: fact[0]})
CREATE (s)-[f:FACT]->(o)
SET f = $properties[fact[1]]
