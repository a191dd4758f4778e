"""The neighbour searches, graphs and clusterings of one embedding, each made once within a call."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy import sparse

from sc_metrics._core.connectivities import connectivities
from sc_metrics._core.kmeans import kmeans
from sc_metrics._core.leiden.sweep import leiden_clusters
from sc_metrics._core.lisi import Reach, lisi_in_reach
from sc_metrics._core.neighbors.lists import Neighbors
from sc_metrics._core.neighbors.paths import map_path_neighbors
from sc_metrics._core.neighbors.search import Search, SearchMetric, Summary, map_neighbors, nearest_neighbors
from sc_metrics._inputs.errors import UndefinedMetricError
from sc_metrics._inputs.groups import Groups
from sc_metrics._inputs.keys import check_count
from sc_metrics._runtime.tasks import Runner

# scanpy's default, which counts the cell itself.
GRAPH_NEIGHBORS = 15
MOST_NEIGHBORS = 3000


@dataclass(frozen=True)
class Expected:
    """What later metrics will ask for, so that the first search can serve them too.

    That is the LISI of `columns`, the LISI within `labels`, and lists of `n_neighbors` other cells.
    """

    columns: tuple[Groups, ...] = ()
    labels: Groups | None = None
    n_neighbors: int = 0


@dataclass(frozen=True)
class _Survey:
    """From one pass over the neighbour lists: LISI by column, and which cells have only their own label around."""

    lisi: dict[Groups, np.ndarray]
    pure: np.ndarray


@dataclass
class Neighborhoods:
    """Searches among `cells`, the positions of some cells of the data. Results are in the order of `cells`.

    `source` is those cells' coordinates, or their graph if that is all there is. `queries` limits LISI to a sample.
    """

    source: np.ndarray | sparse.csr_array
    cells: np.ndarray
    runner: Runner
    metric: SearchMetric = "euclidean"
    approximate: bool = False
    expected: Expected = field(default_factory=Expected)
    queries: np.ndarray | None = None
    _lists: Neighbors | None = None
    _indices: dict[Groups | None, np.ndarray] = field(default_factory=dict)
    _kmeans: dict[tuple[int, int, int], np.ndarray] = field(default_factory=dict)
    _graphs: dict[int, sparse.csr_array] = field(default_factory=dict)
    _clusters: dict[tuple[int, int, float], np.ndarray] = field(default_factory=dict)
    _surveys: dict[tuple[Reach, Groups | None], _Survey] = field(default_factory=dict)

    def lists(self, n_neighbors: int) -> Neighbors:
        """Return each cell's `n_neighbors` nearest other cells, or all others if there are fewer."""
        if self._lists is None or self._lists.indices.shape[1] < min(n_neighbors, len(self.cells) - 1):
            search = self._search(max(n_neighbors, self.expected.n_neighbors))
            self._lists = nearest_neighbors(self._points(), search, self.runner)
        return self._lists if self._lists.indices.shape[1] == n_neighbors else self._lists.nearest(n_neighbors)

    def indices(self, n_neighbors: int, within: Groups | None = None) -> np.ndarray:
        """Return each cell's nearest others, among all or in its group of `within`. Short lists end in -1."""
        if within is None and n_neighbors <= min(self.expected.n_neighbors, len(self.cells) - 1):
            return self.lists(self.expected.n_neighbors).indices[:, :n_neighbors]
        if within not in self._indices or self._indices[within].shape[1] < n_neighbors:
            indices = np.full((len(self.cells), n_neighbors), -1, np.int32)
            parts, search = self._codes(within), self._search(n_neighbors)
            for cells, found in map_neighbors(_indices_of, self._points(), search, self.runner, parts=parts):
                indices[cells, : found.shape[1]] = found
            self._indices[within] = indices
        return self._indices[within][:, :n_neighbors]

    def kmeans_clusters(self, n_clusters: int, seed: int, n_starts: int) -> np.ndarray:
        """Return each cell's k-means cluster."""
        if (key := (n_clusters, seed, n_starts)) not in self._kmeans:
            self._kmeans[key] = kmeans(self._points(), n_clusters, seed, self.runner, n_starts).labels
        return self._kmeans[key]

    def graph(self, n_neighbors: int = GRAPH_NEIGHBORS) -> sparse.csr_array:
        """Return scanpy's connectivities, or the given graph if there are no coordinates."""
        check_count("n_neighbors", n_neighbors, least=2)
        if not isinstance(self.source, np.ndarray):
            return self.source
        if n_neighbors not in self._graphs:
            self._graphs[n_neighbors] = connectivities(self.lists(n_neighbors - 1), self.runner)
        return self._graphs[n_neighbors]

    def clusterings(
        self, resolutions: Sequence[float], seed: int, n_neighbors: int = GRAPH_NEIGHBORS
    ) -> list[np.ndarray]:
        """Return each cell's Leiden cluster at each resolution."""
        graph = self.graph(n_neighbors)
        if not graph.nnz:
            raise UndefinedMetricError("The graph has no edges, so it cannot be clustered.")
        if new := [value for value in resolutions if (n_neighbors, seed, value) not in self._clusters]:
            for value, clusters in zip(new, leiden_clusters(graph, new, seed, self.runner), strict=True):
                self._clusters[n_neighbors, seed, value] = clusters
        return [self._clusters[n_neighbors, seed, value] for value in resolutions]

    def lisi(self, groups: Groups, reach: Reach, within: Groups | None = None) -> np.ndarray:
        """Return each cell's LISI of `groups`, among all cells or among those that share its group in `within`.

        It is NaN for a cell with no neighbour, and `SHORT` for one whose paths reach too few.
        """
        if (reach, within) not in self._surveys or groups not in self._surveys[reach, within].lisi:
            others = [column for column in self.expected.columns if column not in (groups, within)]
            columns = [groups, *(column for column in others if column.known[self.cells].all())]
            self._surveys[reach, within] = self._survey(columns, reach, within)
        return self._surveys[reach, within].lisi[groups]

    def _survey(self, columns: list[Groups], reach: Reach, within: Groups | None) -> _Survey:
        n_cells = len(self.cells)
        lisi, pure = np.full((len(columns), n_cells), np.nan), np.zeros(n_cells, bool)
        queries = np.ones(n_cells, bool) if self.queries is None else self.queries.copy()
        whole = self._surveys.get((reach, None))
        if whole and within is self.expected.labels and set(columns) <= set(whole.lisi):
            # A cell whose neighbours all share its label has the same neighbours within that label.
            lisi[:, whole.pure] = [whole.lisi[column][whole.pure] for column in columns]
            queries &= ~whole.pure
        # Only a search among all cells' coordinates can serve later metrics, with its pure cells and its nearest few.
        reusable = within is None and reach.distance == "embedding"
        labels = self._codes(self.expected.labels) if reusable else None
        n_kept = min(self.expected.n_neighbors, reach.n_neighbors, n_cells - 1) if reusable and queries.all() else 0
        kept = Neighbors.empty(n_cells, n_kept)
        codes = np.stack([column.take(self.cells).codes for column in columns], axis=1, dtype=np.int32)
        summarize = partial(_summarize, reach, codes, labels, n_kept)
        for cells, (values, is_pure, nearest) in self._map_lists(summarize, reach, within, queries):
            lisi[:, cells], pure[cells] = values.T, is_pure
            kept.indices[cells], kept.distances[cells] = nearest
        if n_kept and self._lists is None:
            self._lists = kept
        return _Survey(dict(zip(columns, lisi, strict=True)), pure)

    def _map_lists(
        self,
        summarize: Callable[[np.ndarray, Neighbors], Summary],
        reach: Reach,
        within: Groups | None,
        queries: np.ndarray,
    ) -> Iterator[tuple[np.ndarray, Summary]]:
        parts = self._codes(within)
        if reach.distance == "graph":
            graph = self.graph()
            return map_path_neighbors(summarize, graph, reach.n_neighbors, self.runner, parts=parts, queries=queries)
        search = self._search(reach.n_neighbors)
        return map_neighbors(summarize, self._points(), search, self.runner, parts=parts, queries=queries)

    def _codes(self, groups: Groups | None) -> np.ndarray | None:
        return None if groups is None else groups.codes[self.cells]

    def _search(self, n_neighbors: int) -> Search:
        return Search(n_neighbors, self.metric, self.approximate)

    def _points(self) -> np.ndarray:
        if not isinstance(self.source, np.ndarray):
            raise UndefinedMetricError("A graph has no coordinates, and this metric needs them.")
        return self.source


def check_neighborhood(n_neighbors: int) -> None:
    """Refuse a neighbourhood that holds no other cell, or that would take too much memory."""
    check_count("n_neighbors", n_neighbors, least=2)
    if n_neighbors > MOST_NEIGHBORS:
        raise ValueError(f"n_neighbors must be at most {MOST_NEIGHBORS}; got {n_neighbors}.")


def _indices_of(cells: np.ndarray, neighbors: Neighbors) -> np.ndarray:
    return neighbors.indices


def _summarize(
    reach: Reach, codes: np.ndarray, labels: np.ndarray | None, n_kept: int, cells: np.ndarray, neighbors: Neighbors
) -> tuple[np.ndarray, np.ndarray, Neighbors]:
    pure = np.zeros(len(cells), bool)
    if labels is not None:
        pure = (labels.take(neighbors.indices) == labels[cells, None]).all(axis=1)
    return lisi_in_reach(neighbors, reach, codes), pure, neighbors.nearest(n_kept)
