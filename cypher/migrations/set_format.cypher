MERGE (s:KgStore {slot: 1})
ON CREATE SET s.id = $id, s.revision = 0
SET s.format = $format
