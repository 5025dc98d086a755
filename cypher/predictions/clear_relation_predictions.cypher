MATCH (:KgEntity)-[p:PREDICTED]->(:KgEntity)
WHERE p.relation = $relation
DELETE p
