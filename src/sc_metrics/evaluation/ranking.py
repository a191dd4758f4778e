"""Comparing embeddings with each other and with their ceilings."""

import numpy as np
import pandas as pd

from sc_metrics._inputs.keys import check_key

# A baseline that is closer than this to the ceiling leaves no way to go, and a share of that would be noise.
_SMALLEST_GAP = 0.01


def gap_closed(scores: pd.DataFrame, ceilings: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """Return (score - baseline) / (ceiling - baseline) for each entry of `ceilings`."""
    scores = scores.loc[ceilings.index, ceilings.columns]
    gaps = ceilings - scores.loc[baseline]
    return (scores - scores.loc[baseline]) / gaps.where(gaps >= _SMALLEST_GAP)


def rank(
    scores: pd.DataFrame, intervals: pd.DataFrame | None, differences: pd.DataFrame | None, by: str
) -> pd.DataFrame:
    """Return the embeddings in order of `by`, with their ranks and ties."""
    check_key(by, scores.columns, "the scores")
    values = scores[by].sort_values(ascending=False, kind="stable")
    keys, scored = values.index, values.notna().to_numpy()
    beats = _beats(values, intervals, differences, by)
    tied = ~(beats | beats.T | np.eye(len(keys), dtype=bool)) & np.outer(scored, scored)
    ranks = np.where(scored, 1 + beats.sum(axis=0), np.nan)
    return pd.DataFrame({"score": values, "rank": ranks, "tied_with": [list(keys[row]) for row in tied]})


def _beats(values: pd.Series, intervals: pd.DataFrame | None, differences: pd.DataFrame | None, by: str) -> np.ndarray:
    """Return whether each embedding (row) clearly beats each other (column)."""
    low = high = values
    if intervals is not None:
        bounds = intervals[intervals["metric"] == by].set_index("embedding").reindex(values.index)
        low, high = bounds["low"].fillna(values), bounds["high"].fillna(values)
    # Embeddings from separate runs have no paired difference, so their own intervals must not overlap.
    least_lead = np.subtract.outer(low.to_numpy(), high.to_numpy())
    if differences is not None:
        paired = differences[differences["metric"] == by].pivot(index="embedding", columns="other", values="low")
        lows = paired.reindex(index=values.index, columns=values.index).to_numpy(float)
        least_lead = np.where(np.isnan(lows), least_lead, lows)
    return least_lead > 0
