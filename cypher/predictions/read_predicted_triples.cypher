<for_each_row>
MATCH (s:KgEntity {name: <row.subject>})-[p:PREDICTED]->(o:KgEntity)
WHERE p.relation IN <row.relations>
RETURN <begin_row>s.name, p.relation, o.name<end_row>
