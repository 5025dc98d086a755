<for_each_row>
MATCH (x:KgSample {id: <row.id>})
RETURN <begin_row>x.id, x.reply<end_row>
