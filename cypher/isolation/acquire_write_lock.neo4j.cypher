// The transaction stays open while the writer runs, so a dead writer releases the lock.
MATCH (l:KgLock {slot: 1})
SET l.held = true
RETURN l.slot
