<for_each_row>
MATCH (s:KgSource {id: <row.source>})
MATCH (n:KgName {key: <row.key>})
CREATE (s)-[:KG_STATES {
  names: <row.names>, facts: <row.facts>, about: <row.about>, mentions: <row.mentions>
}]->(n)
