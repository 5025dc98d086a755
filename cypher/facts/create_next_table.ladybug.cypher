// The same columns as FACT has after all migrations.
CREATE REL TABLE KG_NEXT_FACT (
  FROM KgEntity TO KgEntity,
  relation STRING, <fact_definitions>
)
