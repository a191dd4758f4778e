"""Evaluations made up from numbers, for tests of what is done with one."""

import numpy as np
import pandas as pd

from sc_metrics.evaluation.intervals import difference_intervals, score_intervals
from sc_metrics.evaluation.result import Evaluation, with_summaries
from sc_metrics.evaluation.table import DEFAULT_METRICS

# Names that a page, a spreadsheet or matplotlib would take for markup.
MARKUP_NAMES = ["<script>alert(1)</script>", "=1+1", "$x_1$", r"$\nonsense{$", "_hidden"]


def from_scores(scores, **fields):
    """Return an evaluation with the scores in `{embedding: {metric: value}}`."""
    table = pd.DataFrame(list(scores.values()), pd.Index(list(scores), name="embedding"), dtype=float)
    return Evaluation(with_summaries(table), **fields)


def random_evaluation(names, seed=0, metrics=DEFAULT_METRICS):
    """Return an evaluation with every field filled in. The first name is the baseline."""
    rng = np.random.default_rng(seed)
    scores = from_scores({name: {metric: rng.uniform(0.3, 0.8) for metric in metrics} for name in names}).scores
    noise = {name: pd.DataFrame(rng.normal(0, 0.01, (12, scores.shape[1])), columns=scores.columns) for name in names}
    sweeps = pd.DataFrame(
        [(name, step / 2, rng.random(), rng.random(), 3 * step) for name in names for step in (1, 2, 3)],
        columns=["embedding", "resolution", "ari", "nmi", "n_clusters"],
    )
    findings = [f"{names[-1]} looks overcorrected."]
    return Evaluation(
        scores,
        [*findings, f"bras: left out labels in one batch: {names[0]!r}."],
        names[0],
        findings,
        ceilings=scores[["bras", "cilisi", "batch_removal"]] * 0 + 0.9,
        intervals=score_intervals(scores, noise),
        differences=difference_intervals(scores, noise),
        sweeps=sweeps,
        parameters={"batch_key": names[0], "n_cells": 600, "metrics": list(metrics), "sample": None},
    )
