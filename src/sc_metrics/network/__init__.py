"""Silhouettes on weighted networks: scoring a partition, choosing the number of clusters, and when to doubt it."""

from sc_metrics.network._blocks import stochastic_block_model
from sc_metrics.network._selection import Selection, select_k
from sc_metrics.network._silhouette import silhouette

__all__ = ["Selection", "select_k", "silhouette", "stochastic_block_model"]
