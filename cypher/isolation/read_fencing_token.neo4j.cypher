// The write takes the node's lock, so no other writer can set its token before this transaction ends.
MATCH (s:KgStore {slot: 1})
SET s.slot = 1
RETURN s.turn
