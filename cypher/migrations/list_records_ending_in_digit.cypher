MATCH (s:KgSource)-[c:KG_STATES]->(n:KgName)
WHERE n.key =~ 'entity:.*[0-9]'
RETURN s.id, n.key, c.names, c.facts, c.about, c.mentions
