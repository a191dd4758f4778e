"""scib-metrics' pipeline: many metrics on many embeddings, as a table and a plot."""

from sc_metrics.scib_metrics.benchmark._benchmarker import Benchmarker
from sc_metrics.scib_metrics.benchmark._selection import BatchCorrection, BioConservation

__all__ = ["BatchCorrection", "Benchmarker", "BioConservation"]
