"""Clients of language models, and the parsers of their replies."""
