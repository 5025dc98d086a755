<for_each_row>
MATCH (s:KgEntity {name: <row.subject>})
MATCH (o:KgEntity {name: <row.object>})
CREATE (s)-[:PREDICTED {
  relation: <row.relation>, probability: <row.probability>, model: <row.model>, reason: <row.reason>
}]->(o)
