// Entities whose name or title contains a text: equal ones, then prefixes, then word starts.
// In Neo4j Browser, first run  :param {text: 'aus', top: 10}  with the text in lower case.
MATCH (e:KgEntity)
WHERE e.search CONTAINS $text
WITH e, CASE
  WHEN e.search CONTAINS ('|' + $text + '|') THEN 0
  WHEN e.search CONTAINS ('|' + $text) THEN 1
  WHEN e.search CONTAINS (' ' + $text) THEN 2
  ELSE 3 END AS closeness
RETURN e.name AS name, e.title AS title, e.types AS types, closeness,
  size(coalesce(e.title, e.name)) AS length
ORDER BY closeness, length, name
LIMIT $top
