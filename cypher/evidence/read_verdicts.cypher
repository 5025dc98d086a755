<for_each_row>
MATCH (s:KgSource)-[:KG_JUDGED]->(v:KgVerdict {id: <row.id>})
RETURN <begin_row>v.id, s.id, s.state, s.name, s.kind, v.subject, v.relation, v.object, v.verdict,
  v.objects, v.chance<end_row>
