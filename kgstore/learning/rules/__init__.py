"""Logical rules: syntax, parsing, printing, mining and matching."""
