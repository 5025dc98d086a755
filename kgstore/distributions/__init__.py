"""Probability distributions over graphs."""
