MATCH (s:KgEntity)-[f:FACT]->(o:KgEntity)
WHERE <page_filter>
RETURN s.name, o.name, f.relation, <fact_values>
