CREATE INDEX kg_source_state IF NOT EXISTS FOR (n:KgSource) ON (n.state);
