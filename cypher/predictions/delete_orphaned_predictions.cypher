// A title can keep an entity after its last fact has been deleted.
MATCH (e:KgEntity)-[p:PREDICTED]->(o:KgEntity)
WHERE NOT EXISTS { MATCH (e)-[:FACT]-(:KgEntity) } OR NOT EXISTS { MATCH (o)-[:FACT]-(:KgEntity) }
DELETE p
