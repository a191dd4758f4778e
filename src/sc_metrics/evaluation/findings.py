"""What the scores mean, in plain sentences."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from sc_metrics._inputs.errors import first_few
from sc_metrics._inputs.groups import Groups
from sc_metrics.evaluation.table import METRICS, SUMMARIES

# A smaller change is of no consequence, even if its interval shows that it is real.
_LEAST_CHANGE = 0.02
# Without an interval it takes two standard deviations of a difference between two ARIs, from the seed alone.
_CLEAR_CHANGE = 0.05
# By this much Batch ASW must exceed BRAS to be hiding anything.
_HIDDEN = 0.01
# The search for nesting grows with the square of the batches, so beyond this it is left to `diagnose`.
_MOST_BATCHES = 1000
# A large group that lies about three quarters of its label's radius from the rest is this severe.
_BADLY_MIXED = 0.1
_NAMES_SHOWN = 4


def overcorrection(scores: pd.DataFrame, differences: pd.DataFrame | None, baseline: str | None) -> list[str]:
    """Name the embeddings that mix batches clearly better than the baseline, and keep clearly less of the biology."""
    removal, biology = _measure(scores, "batch_removal"), _measure(scores, "bio_conservation")
    if baseline is None or removal is None or biology is None:
        return []

    def change(key: str, column: str) -> float:
        """Return the change from the baseline, or 0 if that is within the noise."""
        shift = scores.loc[key, column] - scores.loc[baseline, column]
        low = high = np.nan
        if differences is not None:
            low, high = differences.set_index(["embedding", "other", "metric"]).loc[key, baseline, column][
                ["low", "high"]
            ]
        least = _CLEAR_CHANGE if np.isnan(low) else _LEAST_CHANGE
        return 0 if low <= 0 <= high or abs(shift) < least else shift

    def compare(key: str, column: str) -> str:
        return f"{column} {scores.loc[key, column]:.3f} against {scores.loc[baseline, column]:.3f}"

    return [
        f"{key} looks overcorrected: it mixes batches better than the baseline {baseline} ({compare(key, removal)}), "
        f"but keeps less of the biology ({compare(key, biology)})."
        for key in scores.index
        if key != baseline and change(key, removal) > 0 > change(key, biology)
    ]


def _measure(scores: pd.DataFrame, summary: str) -> str | None:
    """Return the summary or, if that was not computed, one of its parts."""
    return next((name for name in (summary, *SUMMARIES[summary]) if name in scores and scores[name].count()), None)


def hidden_nesting(scores: Mapping[str, float], points: np.ndarray, batch: Groups, label: Groups) -> list[list]:
    """Return the sets of batches whose gap BRAS sees and Batch ASW does not, if there are any."""
    hidden = scores.get("batch_asw", np.nan) - scores.get("bras", np.nan) >= _HIDDEN
    if not hidden or not 2 < len(batch.names) <= _MOST_BATCHES:
        return []
    from sc_metrics.evaluation.nesting import batch_distances, name_sets  # SciPy's clustering is slow to import

    return name_sets(batch_distances(points, batch, label).sets(), batch)


def hidden_effect(key: str, sets: list[list], scores: pd.Series) -> str:
    """Explain why Batch ASW misleads on an embedding."""
    asw, bras = (f"{METRICS[name].title} ({scores[name]:.3f})" for name in ("batch_asw", "bras"))
    return (
        f"{describe_sets(key, sets)} {asw} understates this, because it compares a batch only with the nearest other "
        f"one. Go by {bras}."
    )


def describe_sets(key: str, sets: list[list]) -> str:
    """Say how the batches of an embedding lie: nested in several sets, or as strays around one."""
    names = [[repr(str(name)) for name in members] for members in sets]
    together = [members for members in names if len(members) > 1]
    if len(together) > 1:
        listed = _some([f"({_some(members)})" for members in names])
        return f"{key} has a nested batch effect: its batches fall into {len(sets)} sets that lie apart, {listed}."
    strays = [members[0] for members in names if len(members) == 1]
    subject = f"batch {strays[0]} lies" if len(strays) == 1 else f"batches {_some(strays)} lie"
    return f"In {key}, {subject} apart from the other {len(together[0])} batches, in some labels or in all."


def describe_groups(groups: pd.DataFrame) -> str:
    """Say which rows of a diagnosis are badly mixed."""
    bad = groups[groups["severity"] >= _BADLY_MIXED]
    if bad.empty:
        return f"No single group lies far from the rest of its label: every severity is under {_BADLY_MIXED}."
    worst = next(bad.itertuples())
    count = "1 group lies" if len(bad) == 1 else f"{len(bad):,} groups lie"
    return (
        f"{count} far from the other batches of the same label. The worst is {str(worst.label)!r} in batch "
        f"{str(worst.batch)!r}: its {worst.n_cells:,} cells score {worst.mixing:.3f}, where perfect mixing gives "
        f"{worst.ceiling:.3f}."
    )


def _some(items: Sequence[str]) -> str:
    return first_few(items, _NAMES_SHOWN)
