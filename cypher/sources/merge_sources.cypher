<for_each_row>
MERGE (s:KgSource {id: <row.id>})
SET s.name = <row.name>, s.kind = <row.kind>, s.origin = <row.origin>, s.records = <row.records>,
  s.digest = <row.digest>, s.uncertain = <row.uncertain>, s.state = <row.state>, s.content = <row.content>
