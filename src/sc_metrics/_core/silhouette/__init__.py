"""Silhouette widths: one formula, fed by several sources of summed distances."""
