"""Model directories: their layout, loading, and committing."""
