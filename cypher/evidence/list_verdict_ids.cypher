MATCH (v:KgVerdict)
RETURN v.id
