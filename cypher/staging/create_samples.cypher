<for_each_row>
MATCH (s:KgSource {id: <row.source>})
MATCH (p:KgPrompt {id: <row.prompt>})
CREATE (s)-[:KG_SAMPLED]->(:KgSample {
  id: <row.id>, llm: <row.llm>, settings: <row.settings>, reply: <row.reply>,
  finish_reason: <row.finish_reason>, outcome: <row.outcome>, triples: <row.triples>,
  entity_types: <row.entity_types>
})-[:KG_ANSWERS]->(p)
