MATCH (:KgEntity)-[p:PREDICTED]->()
RETURN count(p)
