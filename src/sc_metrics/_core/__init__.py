"""The algorithms: arrays in, arrays out. Callers have checked the input."""
