<for_each_row>
MATCH (s:KgEntity {name: <row.subject>})-[p:PREDICTED]->(o:KgEntity {name: <row.object>})
WHERE p.relation = <row.relation>
DELETE p
