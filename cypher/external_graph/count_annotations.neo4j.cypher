MATCH ()-[r]->()
WHERE coalesce(r.kg_probability, r.kg_basis, r.kg_plausibility) IS NOT NULL
RETURN count(r)
