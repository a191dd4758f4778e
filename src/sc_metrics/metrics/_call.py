"""The two ends of a public metric's call: opening a workspace on an AnnData, and handing back a float or a Series."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import pandas as pd

from sc_metrics._inputs.errors import warn_left_out
from sc_metrics._inputs.groups import missing_cautions, read_groups
from sc_metrics._inputs.keys import check_choice
from sc_metrics._inputs.resolutions import as_resolutions
from sc_metrics._inputs.seeds import Seed, as_seed
from sc_metrics._inputs.source import read_source
from sc_metrics._runtime.tasks import open_runner
from sc_metrics.metrics._score import Score
from sc_metrics.metrics._workspace import Workspace

if TYPE_CHECKING:
    from anndata import AnnData
    from distributed import Client

    from sc_metrics._core.neighbors.search import SearchMetric

Per: TypeAlias = Literal["cell", "label"] | None


@contextmanager
def open_workspace(
    adata: "AnnData",
    embed: str,
    *,
    batch_key: str | None = None,
    label_key: str | None = None,
    resolutions: Iterable[float] | float | None = None,
    metric: "SearchMetric" = "euclidean",
    approximate: bool = False,
    rng: Seed = 0,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> Iterator[Workspace]:
    """Check the inputs of a single metric, and afterwards warn its caller of any cells that were left out.

    `metric` is the distance of the neighbour search.
    """
    check_choice("metric", metric, ("euclidean", "cosine"))
    batch = None if batch_key is None else read_groups(adata, batch_key)
    label = None if label_key is None else read_groups(adata, label_key)
    with open_runner(n_jobs, client=client) as runner:
        work = Workspace(
            embed,
            read_source(adata, embed),
            batch,
            label,
            runner,
            seed=as_seed(rng),
            search_metric=metric,
            approximate=approximate,
            resolutions=as_resolutions(resolutions),
            adata=adata,
            cautions=missing_cautions(batch, label),
        )
        yield work
    warn_left_out(work.cautions)


def check_per(per: Per, offered: tuple[str, ...] = ("cell", "label")) -> None:
    """Refuse a `per` that the metric does not offer."""
    check_choice("per", per, (None, *offered))


def present(score: Score, per: Per, name: str, work: Workspace) -> Any:
    """Return a score as the float or the Series that `per` asks for."""
    if per == "cell":
        return pd.Series(score.per_cell, index=work.annotated().obs_names.copy(), name=name)
    if per == "label":
        return pd.Series(score.per_label, index=work.labels().names, name=name)
    return score.value
