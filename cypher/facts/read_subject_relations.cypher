<for_each_row>
MATCH (s:KgEntity {name: <row.name>})-[f:FACT]->(:KgEntity)
WITH DISTINCT s.name AS subject, f.relation AS relation
RETURN <begin_row>subject, relation<end_row>
