"""scib-metrics' metric functions, on arrays and neighbour lists."""

from sc_metrics.scib_metrics.metrics._clustering import nmi_ari_cluster_labels_kmeans, nmi_ari_cluster_labels_leiden
from sc_metrics.scib_metrics.metrics._kbet import kbet, kbet_per_label
from sc_metrics.scib_metrics.metrics._neighborhoods import clisi_knn, graph_connectivity, ilisi_knn, lisi_knn, sbee
from sc_metrics.scib_metrics.metrics._regression import pcr_comparison
from sc_metrics.scib_metrics.metrics._silhouette import bras, isolated_labels, silhouette_batch, silhouette_label

__all__ = [
    "bras",
    "clisi_knn",
    "graph_connectivity",
    "ilisi_knn",
    "isolated_labels",
    "kbet",
    "kbet_per_label",
    "lisi_knn",
    "nmi_ari_cluster_labels_kmeans",
    "nmi_ari_cluster_labels_leiden",
    "pcr_comparison",
    "sbee",
    "silhouette_batch",
    "silhouette_label",
]
