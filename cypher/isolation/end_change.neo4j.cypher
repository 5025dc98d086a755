MATCH (c:KgChange)
WHERE c.sequence % 2 = 1
SET c.sequence = c.sequence + 1
