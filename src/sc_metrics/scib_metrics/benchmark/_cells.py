"""A benchmark's checked inputs, and the arguments that each metric gets from them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from sc_metrics._core.neighbors.lists import Neighbors
from sc_metrics._core.neighbors.search import Search, nearest_neighbors
from sc_metrics._core.regression import principal_components
from sc_metrics._inputs.errors import UndefinedMetricError
from sc_metrics._inputs.groups import Groups
from sc_metrics._inputs.measurements import as_expression
from sc_metrics._runtime.tasks import open_runner
from sc_metrics.metrics.variance import N_COMPONENTS
from sc_metrics.scib_metrics._arrays import Checked, read_lists
from sc_metrics.scib_metrics.benchmark._selection import LONGEST_LIST, Recipe
from sc_metrics.scib_metrics.nearest_neighbors import NeighborsResults

if TYPE_CHECKING:
    from anndata import AnnData

NeighborComputer = Callable[[np.ndarray, int], NeighborsResults]


@dataclass
class Cells:
    """One embedding with the batches, the labels and the unintegrated embedding, and the searches made in it so far.

    A metric gets only the cells that have a value in its columns, and neighbours from a search among just those.
    """

    embedding: Checked
    baseline: Checked | None
    columns: dict[str, Groups]
    n_jobs: int
    searches: dict[bytes, Neighbors] = field(default_factory=dict)

    def arguments(self, recipe: Recipe) -> list[Any]:
        """Return the leading arguments of a metric."""
        known = self._known(recipe)
        if np.count_nonzero(known) < 2:
            raise UndefinedMetricError("Fewer than two cells can be scored.")
        inputs: dict[str, Any] = {name: column.take(known) for name, column in self.columns.items()}
        for name, embedding in (("points", self.embedding), ("baseline", self.baseline)):
            if embedding and name in recipe.inputs:
                inputs[name] = embedding if known.all() else Checked(embedding.key, embedding.values[known])
        if recipe.n_neighbors:
            lists, n_others = self.lists(recipe), recipe.n_neighbors - 1
            short = lists if lists.indices.shape[1] <= n_others else lists.nearest(n_others)
            inputs["lists"] = Checked(self.embedding.key, short)
        return [inputs[name] for name in recipe.inputs]

    def lists(self, recipe: Recipe, computer: NeighborComputer | None = None) -> Neighbors:
        """Return the longest lists among the cells that a metric scores. Only the first call searches."""
        known = self._known(recipe)
        if (key := np.packbits(known).tobytes()) not in self.searches:
            self.searches[key] = self._search(self.embedding.values[known], computer)
        return self.searches[key]

    def _known(self, recipe: Recipe) -> np.ndarray:
        return np.all([self.columns[name].known for name in recipe.columns], axis=0)

    def _search(self, points: np.ndarray, computer: NeighborComputer | None) -> Neighbors:
        if computer is None:
            with open_runner(self.n_jobs, progress=False) as runner:
                return nearest_neighbors(points, Search(LONGEST_LIST - 1), runner)
        n_neighbors = min(LONGEST_LIST, len(points))
        lists = read_lists(computer(points, n_neighbors), "The result of neighbor_computer").values
        if len(lists.indices) != len(points) or lists.indices.shape[1] < n_neighbors - 1:
            raise ValueError(
                f"neighbor_computer was asked for {n_neighbors} neighbours of {len(points):,} cells, but returned "
                f"{lists.indices.shape[1] + 1} of {len(lists.indices):,}, counting the cell itself."
            )
        return lists


def unintegrated_pca(adata: "AnnData") -> Checked:
    """Return the top principal components of all genes in `X`, as many as scanpy computes."""
    if adata.X is None or adata.n_vars < 2:
        raise ValueError(
            "X has no expression from which to compute the unintegrated PCA. Name an entry of obsm with "
            "pre_integrated_embedding_obsm_key, or give BatchCorrection(pcr_comparison=False)."
        )
    expression = as_expression(adata.X, "X")
    with open_runner(progress=False) as runner:
        return Checked(
            "the PCA of X", principal_components(expression, min(N_COMPONENTS, min(adata.shape) - 1), runner)
        )
