"""Knowledge graph embeddings: models, training and inference for unseen entities."""
