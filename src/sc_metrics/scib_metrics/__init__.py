"""A drop-in for scib-metrics: ``import sc_metrics.scib_metrics as scib_metrics``.

Names, parameters, defaults and return shapes are those of scib-metrics 0.6.1. The migration guide lists every
deliberate difference.
"""

from sc_metrics._version import __version__
from sc_metrics.scib_metrics import benchmark, metrics, nearest_neighbors, utils
from sc_metrics.scib_metrics.metrics import *  # noqa: F403

__all__ = ["__version__", "benchmark", "nearest_neighbors", "utils"]
__all__ += metrics.__all__
