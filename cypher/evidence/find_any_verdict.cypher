MATCH (v:KgVerdict)
RETURN v.id LIMIT 1
