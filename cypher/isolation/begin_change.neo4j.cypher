// The sequence is odd while a change is partly visible. It is one property, since a reader can see
// two that one transaction sets at different moments. A new store does not repeat an old one's.
MERGE (c:KgChange)
ON CREATE SET c.sequence = 2 * timestamp()
SET c.sequence = c.sequence + 1 + c.sequence % 2
