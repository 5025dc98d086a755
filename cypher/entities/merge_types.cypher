<for_each_row>
MERGE (n:KgType {name: <row.name>})
SET n.title = <row.title>
