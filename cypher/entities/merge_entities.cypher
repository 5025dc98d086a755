<for_each_row>
MERGE (n:KgEntity {name: <row.name>})
SET n.title = <row.title>, n.types = <row.types>, n.search = <row.search>,
  n.datatype = <row.datatype>, n.value = <row.value>
