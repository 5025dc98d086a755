MATCH (s:KgEntity)-[p:PREDICTED]->(o:KgEntity)
RETURN s.name, p.relation, o.name, p.probability, p.model, p.reason
