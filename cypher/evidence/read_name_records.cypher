<for_each_row>
MATCH (s:KgSource)-[c:KG_STATES]->(n:KgName {key: <row.key>})
RETURN <begin_row>n.key, s.state, c.names, c.about, c.mentions IS NOT NULL<end_row>
