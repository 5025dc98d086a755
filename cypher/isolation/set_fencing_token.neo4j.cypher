MATCH (s:KgStore {slot: 1})
SET s.turn = $token
