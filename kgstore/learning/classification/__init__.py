"""Entity typing from rules and a neural network."""
