<for_each_row>
MATCH (x:KgSample {id: <row.id>})
DETACH DELETE x
