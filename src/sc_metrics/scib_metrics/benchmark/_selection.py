"""Which metrics a benchmark runs, what each is given, and what its results are called."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from sc_metrics.scib_metrics import metrics

Choice: TypeAlias = bool | dict[str, Any]

BIO_CONSERVATION = "Bio conservation"
BATCH_CORRECTION = "Batch correction"


@dataclass(frozen=True)
class BioConservation:
    """The metrics of conserved biology to run.

    Each field names a function. Give True, False, or a dict of its options, such as ``{"iso_threshold": 2}``.
    """

    isolated_labels: Choice = True
    nmi_ari_cluster_labels_leiden: Choice = False
    nmi_ari_cluster_labels_kmeans: Choice = True
    silhouette_label: Choice = True
    clisi_knn: Choice = True


@dataclass(frozen=True)
class BatchCorrection:
    """The metrics of batch removal to run.

    Each field names a function. Give True, False, or a dict of its options, such as ``{"metric": "euclidean"}``.
    """

    bras: Choice = True
    ilisi_knn: Choice = True
    kbet_per_label: Choice = True
    graph_connectivity: Choice = True
    pcr_comparison: Choice = True
    sbee: Choice = False


@dataclass(frozen=True)
class Recipe:
    """How to call a metric. `inputs` names its leading arguments; "lists" holds `n_neighbors`, counting the cell."""

    function: Callable[..., Any]
    title: str
    inputs: tuple[str, ...]
    n_neighbors: int = 0
    options: dict[str, Any] = field(default_factory=dict)
    parts: tuple[str, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        """Which of the batches and the labels it reads."""
        return tuple(column for column in ("batches", "labels") if column in self.inputs)

    @property
    def titles(self) -> dict[str, str]:
        """The title of each of its results, by the name of its row."""
        name = self.function.__name__
        return {f"{name}_{part}": f"{self.title} {part.upper()}" for part in self.parts} or {name: self.title}


RECIPES = {
    recipe.function.__name__: recipe
    for recipe in (
        Recipe(metrics.isolated_labels, "Isolated labels", ("points", "labels", "batches")),
        Recipe(metrics.nmi_ari_cluster_labels_leiden, "Leiden", ("lists", "labels"), 15, parts=("nmi", "ari")),
        Recipe(metrics.nmi_ari_cluster_labels_kmeans, "KMeans", ("points", "labels"), parts=("nmi", "ari")),
        Recipe(metrics.silhouette_label, "Silhouette label", ("points", "labels")),
        Recipe(metrics.clisi_knn, "cLISI", ("lists", "labels"), 90),
        Recipe(metrics.bras, "BRAS", ("points", "labels", "batches")),
        Recipe(metrics.silhouette_batch, "Silhouette batch", ("points", "labels", "batches")),
        Recipe(metrics.ilisi_knn, "iLISI", ("lists", "batches"), 90),
        Recipe(metrics.kbet_per_label, "KBET", ("lists", "batches", "labels"), 50),
        Recipe(metrics.graph_connectivity, "Graph connectivity", ("lists", "labels"), 15),
        Recipe(metrics.pcr_comparison, "PCR comparison", ("baseline", "points", "batches"), 0, {"categorical": True}),
        Recipe(metrics.sbee, "sBEE", ("lists", "points", "batches", "labels"), 90),
    )
}

TITLES = {row: title for recipe in RECIPES.values() for row, title in recipe.titles.items()}
LONGEST_LIST = max(recipe.n_neighbors for recipe in RECIPES.values())
