"""The subset of Cypher that `ask` accepts: grammar, syntax tree and functions."""
