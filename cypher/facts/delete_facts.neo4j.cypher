// With both ends found first, the search starts at the one with fewer edges, not at a hub.
<for_each_row>
MATCH (s:KgEntity {name: <row.subject>})
MATCH (o:KgEntity {name: <row.object>})
CALL (s, o, row) {
  MATCH (s)-[f:FACT]->(o)
  WHERE f.relation = <row.relation>
  DELETE f
}
