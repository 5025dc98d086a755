<for_each_row>
MATCH (n:KgEntity {name: <row.name>})
DETACH DELETE n
