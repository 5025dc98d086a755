<for_each_row>
MATCH (s:KgEntity {name: <row.subject>})-[f:FACT]->(o:KgEntity {name: <row.object>})
WHERE f.relation = <row.relation>
DELETE f
