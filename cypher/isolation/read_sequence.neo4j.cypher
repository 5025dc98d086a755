// A migration, or a killed writer of release 0.3.0, leaves pending sources and no odd sequence.
OPTIONAL MATCH (c:KgChange)
RETURN coalesce(c.sequence, 0),
  EXISTS { MATCH (s:KgSource) WHERE s.state IN ['arriving', 'leaving', 'revisit', 'repair'] }
