MATCH (s:KgEntity)-[f:FACT]->(o:KgEntity)
WHERE (f.basis <> 'certain' OR f.marginal IS NOT NULL)
  AND ($unjudged OR f.verdict IS NOT NULL OR f.plausibility IS NOT NULL)
RETURN s.name, f.relation, o.name, f.verdict, f.plausibility
