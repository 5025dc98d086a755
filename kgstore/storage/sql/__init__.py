"""The SQL database, which holds trained models."""
