MATCH (s:KgEntity)-[f:FACT]->(o:KgEntity)
RETURN s.name, f.relation, o.name, <fact_values>
