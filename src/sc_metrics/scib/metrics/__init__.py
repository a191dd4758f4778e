"""scib's metrics. As there, some names are a function when used as an attribute and a module when imported from."""

from sc_metrics.scib.metrics import clustering, lisi, utils
from sc_metrics.scib.metrics.ari import ari
from sc_metrics.scib.metrics.cell_cycle import cell_cycle
from sc_metrics.scib.metrics.clustering import cluster_optimal_resolution, get_resolutions, opt_louvain
from sc_metrics.scib.metrics.graph_connectivity import graph_connectivity
from sc_metrics.scib.metrics.highly_variable_genes import hvg_overlap
from sc_metrics.scib.metrics.isolated_labels import isolated_labels, isolated_labels_asw, isolated_labels_f1
from sc_metrics.scib.metrics.kbet import kBET
from sc_metrics.scib.metrics.lisi import clisi_graph, ilisi_graph, lisi_graph
from sc_metrics.scib.metrics.metrics import metrics, metrics_all, metrics_fast, metrics_slim
from sc_metrics.scib.metrics.morans_i import morans_i
from sc_metrics.scib.metrics.nmi import nmi
from sc_metrics.scib.metrics.pcr import pc_regression, pcr, pcr_comparison
from sc_metrics.scib.metrics.silhouette import silhouette, silhouette_batch
from sc_metrics.scib.metrics.trajectory import trajectory_conservation

__all__ = [
    "ari",
    "cell_cycle",
    "clisi_graph",
    "cluster_optimal_resolution",
    "clustering",
    "get_resolutions",
    "graph_connectivity",
    "hvg_overlap",
    "ilisi_graph",
    "isolated_labels",
    "isolated_labels_asw",
    "isolated_labels_f1",
    "kBET",
    "lisi",
    "lisi_graph",
    "metrics",
    "metrics_all",
    "metrics_fast",
    "metrics_slim",
    "morans_i",
    "nmi",
    "opt_louvain",
    "pc_regression",
    "pcr",
    "pcr_comparison",
    "silhouette",
    "silhouette_batch",
    "trajectory_conservation",
    "utils",
]
