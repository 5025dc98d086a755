<for_each_row>
MATCH (n:KgName {key: <row.key>})
DETACH DELETE n
