"""Many metrics on many embeddings, and what to make of the results."""
