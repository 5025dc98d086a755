MATCH (s:KgSource)
WHERE s.state IN $states
RETURN s.id, s.name, s.kind, s.origin, s.records, s.digest, s.uncertain, s.state
