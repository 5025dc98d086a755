<for_each_row>
MATCH (n:KgType {name: <row.name>})
DETACH DELETE n
