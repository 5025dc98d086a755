MATCH ()-[r]->()
WHERE coalesce(r.kg_probability, r.kg_basis, r.kg_plausibility) IS NOT NULL
CALL (r) { REMOVE r.kg_probability, r.kg_basis, r.kg_plausibility } IN TRANSACTIONS OF 5000 ROWS
