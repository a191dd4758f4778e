"""The table of metrics: one record each, which drives `evaluate`, the command line, the plots and the docs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal

from sc_metrics._inputs.keys import check_key

if TYPE_CHECKING:
    from sc_metrics.metrics._score import Score
    from sc_metrics.metrics._workspace import Workspace

Family = Literal["batch_removal", "bio_conservation"]


@dataclass(frozen=True)
class Metric:
    """A metric, for which higher is better.

    `module` has its public function, `name`, and `score_<name>`, which scores a workspace. `needs` holds "batch" and
    "label" for those columns, "coordinates" if a graph will not do, "lisi" for LISI's search and "clusters" for
    the Leiden sweep.
    """

    name: str
    title: str
    family: Family
    module: str
    needs: tuple[str, ...]
    range: tuple[float, float] = (0, 1)

    @property
    def score(self) -> "Callable[[Workspace], Score]":
        """The scoring function, imported on first use so that a metric loads only the libraries that it needs."""
        return resolve_name(f"sc_metrics.metrics.{self.module}:score_{self.name}")


# Metrics are computed in this order, which puts the widest search first so that later metrics reuse it.
METRICS = {
    metric.name: metric
    for metric in (
        Metric("bras", "BRAS", "batch_removal", "silhouette", ("batch", "label", "coordinates")),
        Metric("batch_asw", "Batch ASW", "batch_removal", "silhouette", ("batch", "label", "coordinates")),
        Metric("label_asw", "Cell-type ASW", "bio_conservation", "silhouette", ("label", "coordinates")),
        Metric("ilisi", "iLISI", "batch_removal", "diversity", ("batch", "lisi")),
        Metric("clisi", "cLISI", "bio_conservation", "diversity", ("label", "lisi")),
        Metric("cilisi", "CiLISI", "batch_removal", "diversity", ("batch", "label", "lisi")),
        Metric("leiden_ari", "Leiden ARI", "bio_conservation", "clustering", ("label", "clusters"), (-0.5, 1)),
        Metric("leiden_nmi", "Leiden NMI", "bio_conservation", "clustering", ("label", "clusters")),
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
    """Return the records of the named metrics, or of the default ones that can run."""
    if names is None:
        return [METRICS[name] for name in DEFAULT_METRICS if labelled or "label" not in METRICS[name].needs]
    names = list(dict.fromkeys([names] if isinstance(names, str) else names))
    if not names:
        raise ValueError("metrics is empty. Name at least one, or leave it out for the default ones.")
    for name in names:
        check_key(name, METRICS, "the list of metrics")
    return [METRICS[name] for name in names]
