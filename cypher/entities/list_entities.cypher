MATCH (n:KgEntity)
RETURN n.name, n.title, n.types
