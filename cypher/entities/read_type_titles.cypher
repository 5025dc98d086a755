<for_each_row>
MATCH (n:KgType {name: <row.name>})
RETURN <begin_row>n.name, n.title<end_row>
