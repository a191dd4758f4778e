"""The result of `evaluate`."""

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sc_metrics._version import __version__
from sc_metrics.evaluation.display import as_html, as_text, blocks
from sc_metrics.evaluation.ranking import gap_closed, rank
from sc_metrics.evaluation.table import SUMMARIES

if TYPE_CHECKING:
    from sc_metrics.evaluation.requirements import Verdict


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Scores of several embeddings, with what is needed to choose among them.

    Attributes
    ----------
    scores
        Floats, with a row per embedding and a column per metric, then ``batch_removal``, ``bio_conservation`` and
        ``total``. Higher is better. A summary that lacks one of its parts is NaN.
    notes
        The findings, then what was left out or undefined, and why.
    baseline
        The row that holds the unintegrated embedding, if one was named.
    findings
        Plain sentences on overcorrection and on batch effects that Batch ASW hides. They also lead ``notes``.
    ceilings
        What perfect mixing would score. It has the rows of ``scores``, and a column for each metric of batch mixing
        and for ``batch_removal``. None if no such metric was run.
    intervals
        95% intervals, after ``uncertainty=True`` or ``sample=``, and else None. A row per embedding and column of
        ``scores``, with the columns ``embedding``, ``metric``, ``score``, ``standard_error``, ``low`` and ``high``.
    differences
        The same for ``embedding`` minus ``other``, for each pair in both orders. Its columns are ``embedding``,
        ``other``, ``metric``, ``difference``, ``standard_error``, ``low`` and ``high``.
    sweeps
        The Leiden sweeps, or None if nothing was clustered. Its columns are ``embedding``, ``resolution``, ``ari``,
        ``nmi`` and ``n_clusters``.
    parameters
        ``batch_key``, ``label_key``, ``n_cells``, ``metrics``, ``distance``, ``resolutions``, ``approximate``,
        ``ceilings``, ``uncertainty``, ``sample`` and ``rng`` (None unless it was a number), as JSON can hold them.
    package_version
        The release that computed the scores, or the releases, if runs of several were merged.
    """

    scores: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    baseline: str | None = None
    findings: list[str] = field(default_factory=list)
    ceilings: pd.DataFrame | None = None
    intervals: pd.DataFrame | None = None
    differences: pd.DataFrame | None = None
    sweeps: pd.DataFrame | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    package_version: str = __version__

    @property
    def gap_closed(self) -> pd.DataFrame | None:
        """The share of the way from the baseline's score to its own ceiling that each embedding has come.

        It is shaped like ``ceilings``: 0 is no better than the baseline and 1 is perfectly mixed. It is NaN where the
        baseline is already at the ceiling, and None without a baseline or without ceilings.
        """
        if self.baseline is None or self.ceilings is None:
            return None
        return gap_closed(self.scores, self.ceilings, self.baseline)

    def ranking(self, by: str = "total") -> pd.DataFrame:
        """Rank the embeddings by a column of ``scores``, best first, and show the ties.

        Two embeddings are tied when the interval for their difference holds 0, or, without intervals, when their
        scores are equal. The result has a row per embedding and the columns ``score``, ``rank`` (1 plus the number of
        embeddings that clearly beat it; NaN without a score) and ``tied_with`` (a list of embeddings).
        """
        return rank(self.scores, self.intervals, self.differences, by)

    def check(self, *requirements: str) -> "Verdict":
        """Test requirements such as ``"bras>=0.8"`` or ``"leiden_ari>=baseline-0.05"``."""
        from sc_metrics.evaluation.requirements import check

        return check(self, requirements)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything as ``.json``, or the scores as ``.csv`` or ``.tsv``."""
        from sc_metrics.evaluation.saving import save

        save(self, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Evaluation":
        """Read an evaluation that was saved as JSON."""
        from sc_metrics.evaluation.saving import load

        return load(path)

    def merge(self, *others: "Evaluation") -> "Evaluation":
        """Combine runs on the same data into one evaluation."""
        from sc_metrics.evaluation.merging import merge

        return merge([self, *others])

    def _repr_html_(self) -> str:
        return as_html(self)

    def __repr__(self) -> str:
        return as_text(blocks(self), self.notes)


def with_summaries(scores: pd.DataFrame) -> pd.DataFrame:
    """Return a table of metrics with the summary columns added."""
    # NumPy does the sums, since pandas takes a millisecond over them.
    columns = dict(zip(scores.columns, scores.to_numpy(float).T, strict=True))
    missing = np.full(len(scores), np.nan)
    for summary, weights in SUMMARIES.items():
        columns[summary] = sum(weight * columns.get(part, missing) for part, weight in weights.items())
    return pd.DataFrame(np.column_stack(list(columns.values())), scores.index, list(columns))
