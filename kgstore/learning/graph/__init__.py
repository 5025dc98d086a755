"""A graph as integer arrays, and the kernels that traverse it."""
