"""The rows of scib's table of metrics, computed from shared searches."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from sc_metrics._core.agreement import adjusted_rand, normalized_mutual_information
from sc_metrics._inputs.errors import UndefinedMetricError
from sc_metrics._inputs.groups import read_groups
from sc_metrics.metrics._workspace import Workspace
from sc_metrics.metrics.connectivity import score_graph_connectivity
from sc_metrics.metrics.diversity import score_clisi, score_ilisi
from sc_metrics.scib._call import Call
from sc_metrics.scib._stored import GRAPH, PCA, graph_parameters, has_expression
from sc_metrics.scib.metrics import _clusters as clusters
from sc_metrics.scib.metrics._columns import cross
from sc_metrics.scib.metrics.cell_cycle import batch_table
from sc_metrics.scib.metrics.isolated_labels import best_f1, find_isolated, mean_widths
from sc_metrics.scib.metrics.kbet import mean_rate, rejection_rates
from sc_metrics.scib.metrics.lisi import EMBEDDING, graph_reach
from sc_metrics.scib.metrics.pcr import explained, n_compared, removed
from sc_metrics.scib.metrics.trajectory import PSEUDOTIME, order_kept


@dataclass
class Run:
    """One integration's metrics. `embed` is None unless the caller named an embedding."""

    pre: AnnData
    post: Call
    embed: str | None
    type_: str | None
    cluster_key: str
    profile_path: Any
    verbose: bool

    @cached_property
    def coordinates(self) -> Workspace:
        """The named embedding, or else the PCA. For a result that is only a graph it is that graph."""
        adata = self.post.adata
        if self.embed is not None:
            return self.post.named(self.embed)
        only_graph = PCA not in adata.obsm and GRAPH in adata.obsp and self.type_ != "full"
        return self.post.stored_graph() if only_graph else self.post.pca()

    @cached_property
    def clustered(self) -> Workspace:
        """What is clustered: the stored graph, unless it comes from another embedding than `coordinates`."""
        if self.type_ == "knn" or (self._trusts_graph and graph_parameters(self.post.adata).get("use_rep") is None):
            return self.post.stored_graph()
        return self.post.graph_of(self.coordinates.key) if self.coordinates.has_coordinates else self.coordinates

    @property
    def graph(self) -> Workspace:
        """What the other graph-based metrics work on. The NMI's clustering has stored its graph by now, as in scib."""
        return self.post.stored_graph() if self._trusts_graph else self.clustered

    @cached_property
    def best_clustering(self) -> sparse.coo_array:
        """The table of labels against the clustering with the best NMI. Every clustering is written to `obs`."""
        adata, labels, resolutions = self.post.adata, self.post.labels(), clusters.DEFAULT_RESOLUTIONS
        clusterings = clusters.leiden(self.clustered, resolutions)
        tables = [cross(labels, found) for found in clusterings]
        scores = [normalized_mutual_information(table) for table in tables]
        best, (_, _, profile) = clusters.choose_best(resolutions, scores, self.verbose)
        clusters.store_clusterings(adata, self.clustered, self.cluster_key, resolutions)
        adata.obs[self.cluster_key] = clusters.as_cluster_column(clusterings[best])
        if self.profile_path is not None:
            profile.to_csv(self.profile_path, header=False)
        return tables[best]

    def nmi(self, mean: str) -> float:
        """Score the best clustering."""
        return normalized_mutual_information(self.best_clustering, mean)

    def ari(self) -> float:
        """Score the clustering that is best by NMI, as scib does."""
        return adjusted_rand(self.best_clustering)

    def pcr(self) -> float:
        """Score the loss of variance between batches."""
        adata, batches = self.post.adata, self.post.batches()
        embed = self.embed or (PCA if PCA in adata.obsm else None)
        # Cells without a batch have been reported once already.
        pre = Call(self.pre, None, None, self.post.runner, [])
        before = explained(pre, read_groups(self.pre, batches.key), None)
        post = Call(adata, None, None, self.post.runner, [])
        return removed(before, explained(post, batches, embed, n_compared(adata, embed)))

    def cell_cycle(self, organism: str) -> float:
        """Score the named embedding, or `X` if that is the result or nothing is named."""
        in_expression = self.embed is None or (self.embed == PCA and self.type_ == "full")
        embed = None if in_expression and has_expression(self.post.adata) else self.coordinates.key
        return float(batch_table(self.pre, self.post, embed, organism)["score"].mean())

    def isolated_f1(self, most_batches: int | None) -> float:
        """Score the isolated labels by the same clusterings as the NMI."""
        chosen = find_isolated(self.post, most_batches)
        return float(best_f1(self.post, clusters.leiden(self.clustered, clusters.DEFAULT_RESOLUTIONS))[chosen].mean())

    def isolated_asw(self, most_batches: int | None) -> float:
        """Score the isolated labels' widths."""
        chosen = find_isolated(self.post, most_batches)
        return float(np.nanmean(mean_widths(self.coordinates, most_batches)[chosen]))

    def connectivity(self) -> float:
        """Score whether each label is in one piece."""
        return score_graph_connectivity(self.graph).value

    def kbet(self) -> float:
        """Score batch mixing within labels."""
        return 1 - mean_rate(
            rejection_rates(self.graph if self.type_ == "knn" else self.coordinates, self.post.batches())
        )

    def ilisi(self) -> float:
        """Score batch mixing over all cells."""
        return score_ilisi(self._paths, graph_reach(self._paths)).value

    def clisi(self) -> float:
        """Score the purity of neighbourhoods."""
        return score_clisi(self._paths, graph_reach(self._paths)).value

    def trajectory(self) -> float:
        """Score the order of the cells that have a pseudotime."""
        if PSEUDOTIME not in self.pre.obs.columns:
            raise UndefinedMetricError(f"It needs {PSEUDOTIME!r} in the obs of the unintegrated data.")
        return order_kept(self.pre, self.graph, PSEUDOTIME, read_groups(self.pre, self.post.labels().key))

    @property
    def _trusts_graph(self) -> bool:
        return self.embed is None and GRAPH in self.post.adata.obsp

    @property
    def _paths(self) -> Workspace:
        """What LISI works on: scib builds a graph of its own whenever it is told that there are coordinates."""
        if self.embed is None and self.type_ == "embed" and EMBEDDING in self.post.adata.obsm:
            return self.post.named(EMBEDDING)
        if self.embed is None and self.type_ == "full":
            return self.post.features()
        return self.coordinates if self.type_ in ("embed", "full") else self.graph
