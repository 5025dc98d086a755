<for_each_row>
CREATE (:KgEntity {
  name: <row.name>, title: <row.title>, types: <row.types>, search: <row.search>,
  datatype: <row.datatype>, value: <row.value>
})
