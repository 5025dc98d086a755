MATCH (n:KgEntity)
WHERE n.datatype IS NOT NULL
RETURN n.name
