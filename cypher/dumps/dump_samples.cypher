<for_each_row>
MATCH (s:KgSource {id: <row.source>})-[:KG_SAMPLED]->(x:KgSample)-[:KG_ANSWERS]->(p:KgPrompt)
RETURN <begin_row>s.id, x.id, x.llm, x.settings, x.reply, x.finish_reason, x.outcome, x.triples,
  x.entity_types, p.id, p.text, p.passage, p.subject, p.relation<end_row>
