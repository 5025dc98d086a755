MERGE (:KgLock {slot: 1})
