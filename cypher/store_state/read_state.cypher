MATCH (s:KgStore)
RETURN s.id, s.revision, s.calibrator
