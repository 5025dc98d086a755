MATCH (n:KgEntity)
WHERE size(n.types) > 0
RETURN n.name, n.types
