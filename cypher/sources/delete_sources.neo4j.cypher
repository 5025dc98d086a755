// Until the transaction ends, the index on `state` returns a deleted node whose state it had set.
<for_each_row>
MATCH (s:KgSource {id: <row.id>})
REMOVE s.state
DETACH DELETE s
