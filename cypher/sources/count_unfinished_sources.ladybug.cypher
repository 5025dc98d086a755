MATCH (s:KgSource)
WHERE s.state IN ['staged', 'arriving', 'leaving', 'revisit', 'repair', 'scrubbing']
RETURN count(s)
