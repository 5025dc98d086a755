MATCH (s:KgSource)
WHERE s.content IS NOT NULL
RETURN s.state, s.kind, s.content, s.name
