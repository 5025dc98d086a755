// One row for each subject comes through the driver four times as fast as one for each fact.
MATCH (s:KgEntity)
CALL (s) {
  MATCH (s)-[f:FACT]->(o:KgEntity)
  RETURN collect(f.relation) AS relations, collect(o.name) AS objects,
    collect(f.probability) AS probabilities
}
RETURN s.name, relations, objects, probabilities
