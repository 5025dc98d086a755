<for_each_row>
MATCH (s:KgSource {id: <row.source>})-[:KG_SAMPLED]->(:KgSample)-[:KG_ANSWERS]->(p:KgPrompt)
WITH DISTINCT p.id AS id
RETURN <begin_row>id<end_row>
