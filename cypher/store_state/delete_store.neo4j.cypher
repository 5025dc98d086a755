MATCH (n:KgEntity|KgRelation|KgType|KgSource|KgName|KgPrompt|KgSample|KgVerdict|KgStore|KgLock
  |KgChange)
CALL (n) { DETACH DELETE n } IN TRANSACTIONS OF 500 ROWS
