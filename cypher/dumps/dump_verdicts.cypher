<for_each_row>
MATCH (s:KgSource {id: <row.source>})-[:KG_JUDGED]->(v:KgVerdict)
RETURN <begin_row>s.id, v.id, v.subject, v.relation, v.object, v.verdict, v.objects, v.chance<end_row>
