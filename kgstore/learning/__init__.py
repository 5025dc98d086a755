"""Machine learning on graphs, with no I/O."""
