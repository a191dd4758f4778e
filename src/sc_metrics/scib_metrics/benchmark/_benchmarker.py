"""The class that runs a benchmark."""

import inspect
import os
import warnings
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sc_metrics._inputs.embedding import read_embedding
from sc_metrics._inputs.errors import UndefinedMetricError, warn_left_out
from sc_metrics._inputs.groups import missing_cautions, read_groups
from sc_metrics._inputs.keys import check_key
from sc_metrics._runtime.progress import Progress
from sc_metrics.scib_metrics._arrays import Checked
from sc_metrics.scib_metrics.benchmark._cells import Cells, NeighborComputer, unintegrated_pca
from sc_metrics.scib_metrics.benchmark._results import METRIC_TYPE, results_table
from sc_metrics.scib_metrics.benchmark._selection import (
    BATCH_CORRECTION,
    BIO_CONSERVATION,
    RECIPES,
    BatchCorrection,
    BioConservation,
    Recipe,
)

if TYPE_CHECKING:
    from anndata import AnnData

    from sc_metrics.scib_metrics.benchmark._plot import ResultsTable

_PCA = "X_pca"


class Benchmarker:
    """Score several embeddings by scib-metrics' metrics, and sum the scores up as it does.

    Parameters
    ----------
    adata
        The data. It is never changed.
    batch_key, label_key
        Columns of ``obs`` with the batches and the cell types.
    embedding_obsm_keys
        The keys of ``obsm`` to score.
    bio_conservation_metrics, batch_correction_metrics
        The metrics to run. None leaves out the whole family.
    pre_integrated_embedding_obsm_key
        The unintegrated embedding, for the PCR comparison. By default it is a PCA of all genes in ``X``, which should
        be normalised. That PCA is also scored if ``"X_pca"`` is asked for and ``obsm`` has none.
    n_jobs
        The most threads for the neighbour search, or -1 for one per core. As in scib-metrics, the rest uses all cores.
    progress_bar
        Whether to show one.
    solver
        Has no effect: the PCA is always exact.

    Examples
    --------
    >>> import sc_metrics
    >>> adata = sc_metrics.simulate.scenario("mild")
    >>> adata.obsm["X_ideal"] = sc_metrics.simulate.scenario("none").obsm["X_pca"]
    >>> benchmarker = Benchmarker(
    ...     adata, "batch", "cell_type", ["X_pca", "X_ideal"], pre_integrated_embedding_obsm_key="X_pca"
    ... )
    >>> benchmarker.benchmark()
    >>> benchmarker.get_results()["Total"].drop("Metric Type").astype(float).idxmax()
    'X_ideal'
    """

    def __init__(
        self,
        adata: "AnnData",
        batch_key: str,
        label_key: str,
        embedding_obsm_keys: list[str],
        bio_conservation_metrics: BioConservation | None = BioConservation(),  # noqa: B008  (frozen)
        batch_correction_metrics: BatchCorrection | None = BatchCorrection(),  # noqa: B008
        pre_integrated_embedding_obsm_key: str | None = None,
        n_jobs: int = 1,
        progress_bar: bool = True,
        solver: str = "arpack",
    ) -> None:
        self._plan = _plan(BIO_CONSERVATION, bio_conservation_metrics) + _plan(
            BATCH_CORRECTION, batch_correction_metrics
        )
        if not self._plan:
            raise ValueError("No metric is turned on in bio_conservation_metrics or batch_correction_metrics.")
        keys = [embedding_obsm_keys] if isinstance(embedding_obsm_keys, str) else embedding_obsm_keys
        self._adata, self._batch_key, self._label_key = adata, batch_key, label_key
        self._embedding_obsm_keys = list(dict.fromkeys(keys))
        self._pre_integrated_embedding_obsm_key = pre_integrated_embedding_obsm_key
        self._n_jobs, self._progress_bar = n_jobs, progress_bar
        self._cells: list[Cells] = []
        self._lists_supplied = False
        # Scripts read and assign these two to merge runs.
        self._results = pd.DataFrame(columns=[*self._embedding_obsm_keys, METRIC_TYPE])
        self._benchmarked = False

    def prepare(self, neighbor_computer: NeighborComputer | None = None) -> None:
        """Check the inputs, and compute the unintegrated PCA if it is needed. :meth:`benchmark` does this itself.

        Parameters
        ----------
        neighbor_computer
            A search to use instead of the exact one. It takes an embedding and a number of neighbours, and returns
            a :class:`~sc_metrics.scib_metrics.nearest_neighbors.NeighborsResults`.
        """
        if not self._embedding_obsm_keys:
            raise ValueError("embedding_obsm_keys is empty. Name at least one entry of obsm.")
        recipes = [recipe for _, recipe, _ in self._plan]
        columns = {
            name: read_groups(self._adata, key)
            for name, key in (("batches", self._batch_key), ("labels", self._label_key))
            if any(name in recipe.columns for recipe in recipes)
        }
        embeddings, baseline = self._read_embeddings(any("baseline" in recipe.inputs for recipe in recipes))
        prepared = [Cells(embedding, baseline, columns, self._n_jobs) for embedding in embeddings]
        warn_left_out(missing_cautions(*columns.values()))
        if neighbor_computer is not None:
            searches = [(cells, recipe) for cells in prepared for recipe in recipes if recipe.n_neighbors]
            for cells, recipe in Progress.start(self._progress_bar).track(searches, len(searches), "neighbours"):
                cells.lists(recipe, neighbor_computer)
        self._cells, self._lists_supplied = prepared, neighbor_computer is not None

    def benchmark(self) -> None:
        """Compute every metric for every embedding. One that is undefined for the data is NaN, with a warning."""
        if self._benchmarked:
            warnings.warn("This benchmark has already been run; its results will be replaced.", stacklevel=2)
        if not self._cells:
            self.prepare()
        results = self._results.astype(object)
        steps = [(cells, step) for cells in self._cells for step in self._plan]
        for cells, step in Progress.start(self._progress_bar).track(steps, len(steps), "metrics"):
            kind, recipe, options = step
            for row, value in zip(recipe.titles, _run(cells, recipe, options), strict=True):
                results.loc[row, [cells.embedding.key, METRIC_TYPE]] = value, kind
            if step is self._plan[-1] and not self._lists_supplied:
                cells.searches.clear()  # they are large, and quick to repeat
        self._results, self._benchmarked = results, True

    def get_results(self, min_max_scale: bool = False, clean_names: bool = True) -> pd.DataFrame:
        """Return a row per embedding and a column per metric, with a last row, "Metric Type", of text.

        The last columns are the mean of each family and "Total", which is 0.4 of batch correction and 0.6 of bio
        conservation. They are NaN if any of their metrics is.

        Parameters
        ----------
        min_max_scale
            First stretch each metric so that the worst embedding has 0 and the best 1. If all tie, all have 0.
        clean_names
            Title the columns for reading ("iLISI") instead of by function ("ilisi_knn").
        """
        return results_table(self._results, min_max_scale, clean_names)

    def plot_results_table(
        self, min_max_scale: bool = False, show: bool = True, save_dir: str | os.PathLike[str] | None = None
    ) -> "ResultsTable":
        """Draw :meth:`get_results`, best embedding first, and return an object with its ``figure`` and ``ax``.

        Parameters
        ----------
        min_max_scale
            As in :meth:`get_results`.
        show
            Whether to call ``matplotlib.pyplot.show``.
        save_dir
            A folder in which to write ``scib_results.svg``.
        """
        from sc_metrics.scib_metrics.benchmark._plot import plot_table

        path = None if save_dir is None else Path(save_dir, "scib_results.svg")
        return plot_table(self.get_results(min_max_scale), show, path)

    def _read_embeddings(self, needs_baseline: bool) -> tuple[list[Checked], Checked | None]:
        adata, keys, baseline_key = self._adata, self._embedding_obsm_keys, self._pre_integrated_embedding_obsm_key
        scores_pca = baseline_key is None and _PCA in keys and _PCA not in adata.obsm and adata.X is not None
        points = {key: read_embedding(adata, key) for key in keys if not (scores_pca and key == _PCA)}
        baseline = None
        if baseline_key is not None:
            baseline = Checked(baseline_key, read_embedding(adata, baseline_key))
        elif needs_baseline or scores_pca:
            baseline = unintegrated_pca(adata)
            points.setdefault(_PCA, baseline.values)
        return [Checked(key, points[key]) for key in keys], baseline


def _plan(kind: str, selection: Any) -> list[tuple[str, Recipe, dict[str, Any]]]:
    """Return the type, recipe and options of each metric that is turned on."""
    plan = []
    for field in () if selection is None else fields(selection):
        if choice := getattr(selection, field.name):
            check_key(field.name, RECIPES, "the list of metrics")
            recipe = RECIPES[field.name]
            options = recipe.options | (choice if isinstance(choice, dict) else {})
            # A misspelt option should fail now, not after other metrics have run.
            inspect.signature(recipe.function).bind(*recipe.inputs, **options)
            plan.append((kind, recipe, options))
    return plan


def _run(cells: Cells, recipe: Recipe, options: dict[str, Any]) -> list[float]:
    try:
        result = recipe.function(*cells.arguments(recipe), **options)
    except UndefinedMetricError as error:
        warn_left_out([f"{recipe.title} is NaN for {cells.embedding.key!r}. {error}"])
        return [np.nan] * len(recipe.titles)
    return [result[part] for part in recipe.parts] or [result]
