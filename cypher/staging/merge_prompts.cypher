<for_each_row>
MERGE (p:KgPrompt {id: <row.id>})
SET p.text = <row.text>, p.passage = <row.passage>, p.subject = <row.subject>, p.relation = <row.relation>
