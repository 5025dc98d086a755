COPY KG_STATES FROM (
  <for_each_row>
  RETURN <row.source>, <row.key>, <row.names>, <row.facts>, <row.about>, <row.mentions>
)
