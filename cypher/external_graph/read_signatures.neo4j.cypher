RETURN EXISTS { (:Entity)-[r:RELATES_TO]->(:Entity) WHERE r.uuid IS NOT NULL AND r.name IS NOT NULL },
  EXISTS { (:__Node__) },
  EXISTS { (:__KGBuilder__) },
  EXISTS { (:__Entity__) } OR EXISTS { (:Document)-[:MENTIONS]->() }
