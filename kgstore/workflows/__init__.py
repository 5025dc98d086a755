"""One job a module: read, compute, write."""
