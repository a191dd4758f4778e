"""Leiden clustering by modularity (Traag, Waltman and van Eck 2019)."""
