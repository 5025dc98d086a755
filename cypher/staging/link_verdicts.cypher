<for_each_row>
MATCH (s:KgSource {id: <row.source>})
MATCH (v:KgVerdict {id: <row.id>})
CREATE (s)-[:KG_JUDGED]->(v)
