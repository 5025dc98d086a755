MATCH (s:KgStore)
RETURN s.format
