"""Names and what they refer to: normalization, literals, aliases and duplicates."""
