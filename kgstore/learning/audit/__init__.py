"""Error detection: the plausibility of each fact, given the rest of the graph."""
