"""Parsers from a language model's reply to triples."""
