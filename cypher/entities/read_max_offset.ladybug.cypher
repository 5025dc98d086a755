MATCH (s:KgEntity)
RETURN max(offset(id(s)))
