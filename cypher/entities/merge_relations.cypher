<for_each_row>
MERGE (n:KgRelation {name: <row.name>})
SET n.title = <row.title>
