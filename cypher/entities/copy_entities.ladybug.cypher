COPY KgEntity FROM (
  <for_each_row>
  RETURN <row.name>, <row.title>, <row.types>, <row.datatype>, <row.value>, <row.search>
)
