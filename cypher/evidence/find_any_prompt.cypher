MATCH (p:KgPrompt)
RETURN p.id LIMIT 1
