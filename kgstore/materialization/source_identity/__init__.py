"""Determines which stored source a file replaces."""
