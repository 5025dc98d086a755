MATCH (p:KgPrompt)
RETURN p.id, p.text, p.passage, p.subject, p.relation
