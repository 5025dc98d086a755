<for_each_row>
MERGE (v:KgVerdict {id: <row.id>})
SET v.subject = <row.subject>, v.relation = <row.relation>, v.object = <row.object>,
  v.verdict = <row.verdict>, v.objects = <row.objects>, v.chance = <row.chance>
