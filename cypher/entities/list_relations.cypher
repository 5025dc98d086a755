MATCH (n:KgRelation)
RETURN n.name, n.title
