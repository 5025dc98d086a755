MATCH (:KgEntity)-[p:PREDICTED]->(:KgEntity)
DELETE p
