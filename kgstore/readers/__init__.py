"""Stored rows as domain objects. Nothing here writes."""
