<for_each_row>
MATCH (s:KgSource)-[c:KG_STATES]->(n:KgName {key: <row.key>})
WHERE c.facts IS NOT NULL
RETURN <begin_row>s.id, s.state, s.name, s.kind, c.facts<end_row>
