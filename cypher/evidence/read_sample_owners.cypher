<for_each_row>
MATCH (s:KgSource)-[:KG_SAMPLED]->(x:KgSample)-[:KG_ANSWERS]->(p:KgPrompt {id: <row.id>})
RETURN <begin_row>p.id, s.id, x.id<end_row>
