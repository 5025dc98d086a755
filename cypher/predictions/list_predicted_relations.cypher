MATCH (:KgEntity)-[p:PREDICTED]->(:KgEntity)
RETURN DISTINCT p.relation
