<for_each_row>
MATCH (n:KgRelation {name: <row.name>})
RETURN <begin_row>n.name, n.title<end_row>
