<for_each_row>
MATCH (s:KgSource {id: <row.source>})-[:KG_JUDGED]->(v:KgVerdict)
RETURN <begin_row>v.id<end_row>
