MATCH (s:KgSource {id: $id})
SET s.origin = $origin
