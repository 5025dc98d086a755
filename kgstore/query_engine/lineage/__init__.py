"""Lineage circuits, and their probabilities by model counting or sampling."""
