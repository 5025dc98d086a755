"""A stored model joined to the current graph."""
