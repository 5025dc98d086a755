"""Results of the load commands."""
