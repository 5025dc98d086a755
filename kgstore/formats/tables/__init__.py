"""Tabular formats, and the assignment of their columns to roles."""
