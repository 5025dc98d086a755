<for_each_row>
MATCH (s:KgSource {id: <row.source>})-[c:KG_STATES]->(n:KgName)
WITH c.facts IS NOT NULL AS has_facts, collect(DISTINCT n.key) AS keys
RETURN <begin_row>has_facts, keys<end_row>
