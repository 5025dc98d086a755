// All rows of a completion as one list, with the change sequence as it is after them.
CALL () {
<completion_query>}
WITH collect([<completion_columns>]) AS rows
OPTIONAL MATCH (c:KgChange)
RETURN rows, coalesce(c.sequence, 0)
