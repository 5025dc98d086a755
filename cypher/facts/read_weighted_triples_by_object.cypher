// The empty string names no relation, so here it matches every relation.
<for_each_row>
MATCH (s:KgEntity)-[f:FACT]->(o:KgEntity {name: <row.name>})
WHERE f.probability > 0 AND ('' IN <row.relations> OR f.relation IN <row.relations>)
RETURN <begin_row>s.name, f.relation, o.name, f.probability<end_row>
