<for_each_row>
MATCH (p:KgPrompt {id: <row.id>})
RETURN <begin_row>p.id, p.text, p.passage, p.subject, p.relation<end_row>
