MATCH (e:KgEntity)
RETURN count(e)
