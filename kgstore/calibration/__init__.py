"""Fitting `p_true` to verdicts, and measuring how well it fits."""
