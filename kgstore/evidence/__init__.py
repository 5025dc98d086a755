"""What sources say, the schema, and the derivation of a fact's properties."""
