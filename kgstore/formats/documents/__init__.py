"""Documents to sample, and recorded replies."""
