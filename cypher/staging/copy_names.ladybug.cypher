COPY KgName FROM (
  <for_each_row>
  WHERE NOT EXISTS { MATCH (:KgName {key: <row.key>}) }
  RETURN <row.key>
)
