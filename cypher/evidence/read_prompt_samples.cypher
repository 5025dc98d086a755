<for_each_row>
MATCH (s:KgSource)-[:KG_SAMPLED]->(x:KgSample)-[:KG_ANSWERS]->(p:KgPrompt {id: <row.id>})
RETURN <begin_row>p.id, s.state, s.name, x.id, x.llm, x.outcome, x.triples<end_row>
