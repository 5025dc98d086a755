<for_each_row>
MATCH (s:KgSource)-[c:KG_STATES]->(n:KgName {key: <row.key>})
WHERE c.mentions IS NOT NULL
RETURN <begin_row>s.state, c.mentions<end_row>
