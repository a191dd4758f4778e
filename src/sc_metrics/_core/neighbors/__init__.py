"""Nearest neighbours: the one neighbour type, and the searches that fill it."""
