"""Plots of evaluations and diagnoses. Each draws on the matplotlib axes that it is given, or on new ones."""

from sc_metrics.pl._batches import batch_tree, mixing_heatmap
from sc_metrics.pl._page import report
from sc_metrics.pl._scores import resolution_curve, results_table, tradeoff

__all__ = ["batch_tree", "mixing_heatmap", "report", "resolution_curve", "results_table", "tradeoff"]
