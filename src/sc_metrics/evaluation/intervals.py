"""95% intervals for scores and for their paired differences, from replicates of the scores."""

from itertools import permutations

import pandas as pd
from scipy.special import stdtrit

from sc_metrics.evaluation.result import with_summaries
from sc_metrics.evaluation.table import METRICS

# On small data a half can cost as much as the whole, and even then this many stay under ten plain runs.
N_HALVES = 8
_FEWEST_REPLICATES = N_HALVES // 2


def score_intervals(scores: pd.DataFrame, replicates: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Return a row per embedding and column of `scores`. Each table of `replicates` has those columns too."""
    ranges = with_summaries(pd.DataFrame({name: METRICS[name].range for name in scores if name in METRICS}))
    tables = {key: _interval(scores.loc[key], replicates[key], "score") for key in scores.index}
    for table in tables.values():
        table["low"], table["high"] = table["low"].clip(ranges.min()), table["high"].clip(upper=ranges.max())
    return pd.concat(tables, names=["embedding", "metric"]).reset_index()


def difference_intervals(scores: pd.DataFrame, replicates: dict[str, pd.DataFrame]) -> pd.DataFrame | None:
    """Return a row per ordered pair of embeddings and column of `scores`, or None for a single embedding.

    The replicates of all embeddings hold the same cells, so the noise that they share cancels.
    """
    tables = {
        (key, other): _interval(scores.loc[key] - scores.loc[other], replicates[key] - replicates[other], "difference")
        for key, other in permutations(scores.index, 2)
    }
    return pd.concat(tables, names=["embedding", "other", "metric"]).reset_index() if tables else None


def _interval(values: pd.Series, replicates: pd.DataFrame, name: str) -> pd.DataFrame:
    """Return Student's t interval around `values`, with the spread of the replicates as the standard error."""
    counts = replicates.count()
    # Measured from one of them, so that replicates that are all alike have an error of exactly 0.
    error = (replicates - replicates.max()).std().where((counts >= _FEWEST_REPLICATES) & values.notna())
    margin = stdtrit(counts - 1, 0.975) * error
    return pd.DataFrame({name: values, "standard_error": error, "low": values - margin, "high": values + margin})
