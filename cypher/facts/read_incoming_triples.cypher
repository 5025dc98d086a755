<for_each_row>
MATCH (s:KgEntity)-[f:FACT]->(o:KgEntity {name: <row.name>})
RETURN <begin_row>s.name, f.relation, o.name<end_row>
