MATCH (n:KgEntity)
RETURN n.name, n.title, n.types, n.datatype, n.value, n.search
