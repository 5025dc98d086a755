<for_each_row>
MATCH (s:KgEntity {name: <row.subject>})-[f:FACT]->(o:KgEntity)
WHERE f.relation IN <row.relations>
RETURN <begin_row>s.name, f.relation, o.name, <fact_values><end_row>
