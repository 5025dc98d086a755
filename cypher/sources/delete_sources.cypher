<for_each_row>
MATCH (s:KgSource {id: <row.id>})
DETACH DELETE s
