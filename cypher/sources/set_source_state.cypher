<for_each_row>
MATCH (s:KgSource {id: <row.id>})
SET s.state = <row.state>
