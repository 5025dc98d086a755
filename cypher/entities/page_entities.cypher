MATCH (s:KgEntity)
WHERE <page_filter>
RETURN s.name, s.title, s.types
