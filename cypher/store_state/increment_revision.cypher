MATCH (s:KgStore)
SET s.revision = s.revision + 1
