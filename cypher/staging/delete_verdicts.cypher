<for_each_row>
MATCH (v:KgVerdict {id: <row.id>})
DETACH DELETE v
