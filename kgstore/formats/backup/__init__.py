"""The backup file: its archive, and the schemas of its rows."""
