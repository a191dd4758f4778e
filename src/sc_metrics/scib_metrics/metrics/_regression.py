"""scib-metrics' principal component regression."""

from typing import Any

import numpy as np
import pandas as pd

from sc_metrics._core.regression import component_regression, variance_removed
from sc_metrics._inputs.errors import UndefinedMetricError, warn_left_out
from sc_metrics._inputs.groups import are_quantities
from sc_metrics._inputs.keys import check_count
from sc_metrics._runtime.tasks import open_runner
from sc_metrics.scib_metrics._arrays import Checked, one_column, open_points, read_points


def pcr_comparison(
    X_pre: np.ndarray, X_post: np.ndarray, covariate: np.ndarray, scale: bool = True, **kwargs: Any
) -> float:
    """Score how much of the variance that a covariate explains is gone after integration.

    With R the share of an embedding's variance that the covariate explains, it is ``1 - R_post / R_pre``: 1 if none
    is left, and 0, with a warning, if there is more than before.

    Parameters
    ----------
    X_pre, X_post
        Cells x dimensions, before and after integration.
    covariate
        Each cell's batch, or a measurement. Whole numbers count as batches, unless ``categorical=False`` is given or
        they look like counts: over 100 different ones, over 5% of which occur once.
    scale
        False returns ``R_post - R_pre`` instead.
    **kwargs
        ``categorical`` and ``n_components``, as in :func:`~.utils.principal_component_regression`.
    """
    embeddings = read_points(X_pre, "X_pre"), read_points(X_post, "X_post")
    if len(embeddings[0].values) != len(embeddings[1].values):
        raise ValueError(f"'X_pre' has {len(embeddings[0].values):,} cells and 'X_post' {len(embeddings[1].values):,}.")
    kwargs.setdefault("categorical", not are_quantities(pd.Series(one_column(covariate))))
    before, after = explained_shares(embeddings, covariate, **kwargs)
    if not scale:
        return after - before
    score = variance_removed(before, after)
    if np.isnan(score):
        warn_left_out([f"The PCR comparison is NaN. The covariate explains no variance of {embeddings[0].key!r}."])
    elif after > before and not np.isclose(after, before):
        key = embeddings[1].key
        warn_left_out([f"The covariate explains more variance in {key!r} than before, so the PCR comparison is 0."])
    return score


def explained_shares(
    embeddings: tuple[Checked, ...], covariate: Any, *, categorical: bool = False, n_components: int | None = None
) -> list[float]:
    """Return the share of each embedding's variance that the covariate explains, in the cells that have a value."""
    if n_components is not None:
        check_count("n_components", n_components)
    categorical = categorical or not _are_numbers(pd.Series(one_column(covariate)).dropna())
    read = _read_batches if categorical else _read_numbers
    known, values = read(embeddings[0], covariate)
    with open_runner(progress=False) as runner:
        shares = [
            component_regression(points[known], values, runner, categorical=categorical, n_components=n_components)
            for _, points in embeddings
        ]
    for (key, _), share in zip(embeddings, shares, strict=True):
        if np.isnan(share):
            raise UndefinedMetricError(f"All cells are the same in {key!r}, so there is no variance to explain.")
    return shares


def _are_numbers(values: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(values.infer_objects())


def _read_batches(embedding: Checked, covariate: Any) -> tuple[np.ndarray, np.ndarray]:
    with open_points(embedding, batches=covariate) as work:
        batches = work.batches()
    return batches.known, batches.codes[batches.known]


def _read_numbers(embedding: Checked, covariate: Any) -> tuple[np.ndarray, np.ndarray]:
    values = pd.Series(one_column(covariate)).to_numpy(float, na_value=np.nan)
    if len(values) != len(embedding.values):
        raise ValueError(f"'covariate' has {len(values):,} values for {len(embedding.values):,} cells.")
    if np.isinf(values).any():
        raise ValueError(f"'covariate' is infinite in {np.count_nonzero(np.isinf(values)):,} cells.")
    known = ~np.isnan(values)
    if len(np.unique(values[known])) < 2:
        raise UndefinedMetricError("'covariate' has only one value; at least two are needed.")
    if not known.all():
        warn_left_out([f"{np.count_nonzero(~known):,} cells have no value in 'covariate'; they are left out."])
    return known, values[known]
