"""The stored values of `FACT.basis`, which names the origin of a fact's probability.

They are listed in order of precedence; `derivation.select_probability` applies it.
"""

VERDICT_BASIS = "verdict"
CERTAIN_BASIS = "certain"
CALIBRATED_BASIS = "calibrated"
RAW_BASIS = "raw"

DECIDED_BASES = (VERDICT_BASIS, CERTAIN_BASIS)
"""The bases of the probabilities that are exactly 0 or 1, rather than estimated."""
