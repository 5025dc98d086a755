<for_each_row>
MATCH (n:KgEntity {name: <row.name>})
RETURN <begin_row>n.name, n.title, n.types, n.datatype, n.value, n.search<end_row>
