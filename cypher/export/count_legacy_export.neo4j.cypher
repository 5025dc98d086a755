MATCH (n:KgExported)
WHERE n.kg_store IS NULL
RETURN count(n)
