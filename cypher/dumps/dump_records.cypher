<for_each_row>
MATCH (s:KgSource {id: <row.source>})-[c:KG_STATES]->(n:KgName)
RETURN <begin_row>s.id, n.key, c.names, c.facts, c.about, c.mentions<end_row>
