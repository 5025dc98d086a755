MATCH (s:KgEntity)-[f:FACT]->(o:KgEntity)
WHERE <page_filter> AND f.probability > 0
RETURN s.name, f.relation, o.name, <exported_fact_values>, f.sources, f.marginal IS NOT NULL,
  o.datatype
