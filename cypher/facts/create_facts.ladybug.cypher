<for_each_row>
MATCH (s:KgEntity {name: <row.subject>})
MATCH (o:KgEntity {name: <row.object>})
CREATE (s)-[:FACT {
  relation: <row.relation>, <fact_map>
}]->(o)
