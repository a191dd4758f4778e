"""The one place where keys, labels, embeddings, graphs and files are resolved and checked."""
