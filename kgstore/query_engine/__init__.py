"""Probabilistic query evaluation for `ask`: planning, matching and answering."""
