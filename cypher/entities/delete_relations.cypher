<for_each_row>
MATCH (n:KgRelation {name: <row.name>})
DETACH DELETE n
