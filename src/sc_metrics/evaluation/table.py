"""The table of metrics: one record each, which drives `evaluate`, the command line, the plots and the docs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal

from sc_metrics._inputs.keys import check_key
from sc_metrics.metrics._columns import CELL_CYCLE, PSEUDOTIME

if TYPE_CHECKING:
    from sc_metrics.metrics._score import Score
    from sc_metrics.metrics._workspace import Workspace

Family = Literal["batch_removal", "bio_conservation"]


@dataclass(frozen=True)
class Metric:
    """A metric, for which higher is better.

    `module` has its public function, `name`, and `score_<name>`, which scores a workspace. `needs` holds "batch" and
    "label" for those columns, "coordinates" if a graph will not do, "baseline" for the unintegrated embedding,
    "expression" for X, "corrected" if the embedding must itself be expression, "lisi" for LISI's search,
    "clusters" for Leiden's, and "sweep" if it is a peak in the table of the sweep. `columns` lists sets of other
    columns of `obs`, of which it reads the first that is there. `n_neighbors` is the most other cells that it asks of
    the search among all cells. Under `sample=`, a metric is "estimated" if it can score just `Workspace.queries`, and
    "exact" if it takes linear time.
    """

    name: str
    title: str
    family: Family
    module: str
    needs: tuple[str, ...]
    range: tuple[float, float] = (0, 1)
    columns: tuple[tuple[str, ...], ...] = ()
    n_neighbors: int = 0
    under_sample: Literal["estimated", "exact", "skipped"] = "skipped"

    @property
    def has_ceiling(self) -> bool:
        """Whether it scores the mixing of batches."""
        return self.family == "batch_removal" and "batch" in self.needs

    @property
    def reads_adata(self) -> bool:
        """Whether it needs more of the data than embeddings, batches and labels."""
        return bool(self.columns) or "expression" in self.needs

    @property
    def score(self) -> "Callable[[Workspace], Score]":
        """The scoring function, imported on first use so that a metric loads only the libraries that it needs."""
        return resolve_name(f"sc_metrics.metrics.{self.module}:score_{self.name}")


_BATCH: Family = "batch_removal"
_BIO: Family = "bio_conservation"
_ARI = (-0.5, 1)

# Metrics are computed in this order, which puts the widest search first so that later metrics reuse it.
METRICS = {
    metric.name: metric
    for metric in (
        Metric("bras", "BRAS", _BATCH, "silhouette", ("batch", "label", "coordinates"), under_sample="exact"),
        Metric(
            "batch_asw", "Batch ASW", _BATCH, "silhouette", ("batch", "label", "coordinates"), under_sample="estimated"
        ),
        Metric("label_asw", "Cell-type ASW", _BIO, "silhouette", ("label", "coordinates"), under_sample="estimated"),
        Metric("ilisi", "iLISI", _BATCH, "diversity", ("batch", "lisi"), under_sample="estimated"),
        Metric("clisi", "cLISI", _BIO, "diversity", ("label", "lisi"), under_sample="estimated"),
        Metric("cilisi", "CiLISI", _BATCH, "diversity", ("batch", "label", "lisi"), under_sample="estimated"),
        Metric("leiden_ari", "Leiden ARI", _BIO, "clustering", ("label", "clusters", "sweep"), _ARI),
        Metric("leiden_nmi", "Leiden NMI", _BIO, "clustering", ("label", "clusters", "sweep")),
        Metric("sbee", "sBEE", _BATCH, "evenness", ("batch", "label", "coordinates"), n_neighbors=89),
        Metric("kbet", "kBET", _BATCH, "proportions", ("batch",), n_neighbors=69),
        Metric("kbet_per_label", "kBET per label", _BATCH, "proportions", ("batch", "label")),
        Metric("pcr_comparison", "PCR comparison", _BATCH, "variance", ("batch", "coordinates", "baseline")),
        Metric("graph_connectivity", "Graph connectivity", _BATCH, "connectivity", ("label",)),
        Metric("balanced_ari", "Balanced ARI", _BIO, "agreement", ("label", "clusters"), _ARI),
        Metric("kmeans_ari", "k-means ARI", _BIO, "agreement", ("label", "coordinates"), _ARI),
        Metric("kmeans_nmi", "k-means NMI", _BIO, "agreement", ("label", "coordinates")),
        Metric("isolated_labels_asw", "Isolated labels ASW", _BIO, "isolation", ("batch", "label", "coordinates")),
        Metric("isolated_labels_f1", "Isolated labels F1", _BIO, "isolation", ("batch", "label", "clusters")),
        Metric(
            "cell_cycle_conservation",
            "Cell cycle",
            _BIO,
            "variance",
            ("batch", "coordinates", "baseline"),
            columns=CELL_CYCLE,
        ),
        Metric("trajectory_conservation", "Trajectory", _BIO, "trajectory", ("label",), columns=PSEUDOTIME),
        Metric("hvg_overlap", "HVG overlap", _BIO, "expression", ("batch", "coordinates", "expression", "corrected")),
        Metric("morans_i", "Moran's I", _BIO, "expression", ("batch", "expression")),
    )
}

DEFAULT_METRICS = ("bras", "cilisi", "ilisi", "batch_asw", "leiden_ari", "leiden_nmi", "clisi", "label_asw")

# Each summary is a weighted sum. Only what the BRAS paper found reliable takes part, which leaves out both ASWs.
SUMMARIES = {
    "batch_removal": {"bras": 0.5, "cilisi": 0.5},
    "bio_conservation": {"leiden_ari": 0.5, "leiden_nmi": 0.5},
    "total": {"batch_removal": 0.4, "bio_conservation": 0.6},
}


def choose_metrics(names: Iterable[str] | str | None, *, labelled: bool) -> list[Metric]:
    """Return the records of the named metrics. None and "default" stand for the default ones that can run."""
    defaults = [name for name in DEFAULT_METRICS if labelled or "label" not in METRICS[name].needs]
    names = ["default"] if names is None else [names] if isinstance(names, str) else list(names)
    if not names:
        raise ValueError("metrics is empty. Name at least one, or leave it out for the default ones.")
    names = [part for name in names for part in (defaults if name == "default" else [name])]
    for name in names:
        check_key(name, METRICS, "the list of metrics")
    return [METRICS[name] for name in dict.fromkeys(names)]
