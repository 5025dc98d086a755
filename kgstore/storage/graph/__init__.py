"""The graph database: typed operations on sources, evidence, entities, facts and predictions."""
