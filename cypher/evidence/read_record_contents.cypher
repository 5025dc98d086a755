<for_each_row>
MATCH (s:KgSource)-[c:KG_STATES]->(n:KgName {key: <row.key>})
RETURN <begin_row>s.id, c.names, c.facts<end_row>
