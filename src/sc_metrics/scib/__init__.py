"""scib's metrics under scib's names: ``import sc_metrics.scib as scib``."""

from sc_metrics.scib import metrics, preprocessing, utils

me = metrics
cl = clustering = metrics.clustering
pp = preprocessing

__all__ = ["cl", "clustering", "me", "metrics", "pp", "preprocessing", "utils"]
