"""Ranks of true answers, and the metrics computed from them."""
