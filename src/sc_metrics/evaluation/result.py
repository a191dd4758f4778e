"""The result of `evaluate`."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from sc_metrics.evaluation.table import SUMMARIES


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Scores of several embeddings.

    Attributes
    ----------
    scores
        Floats, with a row per embedding and a column per metric, then ``batch_removal``, ``bio_conservation`` and
        ``total``. Higher is better. A summary that lacks one of its parts is NaN.
    notes
        What was left out or undefined, and why.
    baseline
        The row that holds the unintegrated embedding, if one was named.
    """

    scores: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    baseline: str | None = None

    def __repr__(self) -> str:
        table = self.scores.to_string(float_format="{:.3f}".format, index_names=False)
        return "\n".join([table, *([""] if self.notes else []), *(f"- {note}" for note in self.notes)])


def with_summaries(scores: pd.DataFrame) -> pd.DataFrame:
    """Return a table of metrics with the summary columns added."""
    scores = scores.copy()
    for summary, weights in SUMMARIES.items():
        scores[summary] = sum(weight * scores.get(part, np.nan) for part, weight in weights.items())
    return scores
