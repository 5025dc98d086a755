<for_each_row>
MATCH (p:KgPrompt {id: <row.id>})
DETACH DELETE p
