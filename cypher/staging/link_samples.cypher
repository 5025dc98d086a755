<for_each_row>
MATCH (s:KgSource {id: <row.source>})
MATCH (x:KgSample {id: <row.id>})
CREATE (s)-[:KG_SAMPLED]->(x)
