"""The table of results, in scib-metrics' layout."""

import pandas as pd

from sc_metrics.evaluation.table import SUMMARIES
from sc_metrics.scib_metrics.benchmark._selection import BATCH_CORRECTION, BIO_CONSERVATION, TITLES

METRIC_TYPE = "Metric Type"
AGGREGATE = "Aggregate score"

_WEIGHTS = {
    BATCH_CORRECTION: SUMMARIES["total"]["batch_removal"],
    BIO_CONSERVATION: SUMMARIES["total"]["bio_conservation"],
}


def results_table(results: pd.DataFrame, min_max_scale: bool, clean_names: bool) -> pd.DataFrame:
    """Turn a row per metric into a row per embedding with its aggregate scores, above a row of metric types."""
    if results.empty:
        raise ValueError("There are no results yet. Call benchmark() first.")
    results = results.rename(index=TITLES) if clean_names else results
    types, scores = results[METRIC_TYPE], results.drop(columns=METRIC_TYPE).astype(float).T
    if min_max_scale:
        scores = (scores - scores.min()) / (scores.max() - scores.min()).replace(0, 1)
    aggregates = pd.DataFrame(
        {kind: scores.loc[:, (types == kind).to_numpy()].mean(axis=1, skipna=False) for kind in sorted(set(types))}
    )
    if set(_WEIGHTS) <= set(aggregates):
        aggregates["Total"] = sum(weight * aggregates[kind] for kind, weight in _WEIGHTS.items())
    table = pd.concat([scores, aggregates], axis=1).astype(object)
    table.loc[METRIC_TYPE] = [*types, *[AGGREGATE] * aggregates.shape[1]]
    return table.rename_axis(index="Embedding", columns=None)
