"""Link prediction: candidate generation, features and the reranker."""
