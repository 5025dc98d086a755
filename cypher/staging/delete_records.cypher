<for_each_row>
MATCH (s:KgSource)-[c:KG_STATES]->(n:KgName {key: <row.key>})
WHERE s.id = <row.source>
DELETE c
