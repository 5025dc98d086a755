"""Commands that train, use and evaluate a model."""
