<for_each_row>
MERGE (:KgName {key: <row.key>})
