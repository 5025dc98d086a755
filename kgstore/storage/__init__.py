"""The graph engines and the SQL tables."""
