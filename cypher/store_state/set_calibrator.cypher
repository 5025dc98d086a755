MATCH (s:KgStore)
SET s.calibrator = $calibrator
