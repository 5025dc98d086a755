<for_each_row>
MATCH (s:KgSource)-[:KG_STATES]->(n:KgName {key: <row.key>})
RETURN <begin_row>n.key, s.id<end_row>
