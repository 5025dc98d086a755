MATCH (n:KgType)
RETURN n.name, n.title
