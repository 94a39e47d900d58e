"""Word vectors: their file formats, similarity queries, and the initialization of embeddings."""
