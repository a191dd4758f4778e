import html
import re

import numpy as np
import pandas as pd
import pytest

from sc_metrics.evaluation.display import blocks
from sc_metrics.evaluation.table import METRICS

from results import MARKUP_NAMES, from_scores, random_evaluation


@pytest.fixture(autouse=True)
def _narrow_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def test_the_text_gives_ranks_ceilings_and_the_gap_closed():
    result = from_scores(
        {"X_pca": {"bras": 0.5}, "graph": {"bras": np.nan}, "a": {"bras": 0.8}, "b": {"bras": 0.8}},
        baseline="X_pca",
        ceilings=pd.DataFrame({"bras": [0.9, np.nan, 0.9, 0.8]}, ["X_pca", "graph", "a", "b"]),
    )
    scores, ceilings, closed = (block.splitlines() for block in repr(result).split("\n\n"))
    assert scores == [
        "Batch removal     rank   bras",
        "a                  1-2  0.800",
        "b                  1-2  0.800",
        "X_pca (baseline)     3  0.500",
        "graph              n/a    n/a",
        "Higher is better. Ranked by bras. A range of ranks is a tie. A small lead can be",
        "noise: run with uncertainty to tell.",
    ]
    assert ceilings[1].split() == ["a", "0.900"]
    assert [line.split() for line in closed[1:4]] == [["a", "75%"], ["b", "100%"], ["graph", "n/a"]]


@pytest.mark.parametrize(("n_embeddings", "longest"), [(1, 5), (2, 16), (20, 40)])
def test_every_score_is_printed_within_80_columns(n_embeddings, longest):
    result = random_evaluation([str(number).rjust(longest, "x") for number in range(n_embeddings)], metrics=METRICS)
    lines = repr(result).splitlines()
    assert max(map(len, lines)) <= 80
    for name, scores in result.scores.iterrows():
        own = " ".join(line for line in lines if line.startswith(f"{name} "))
        assert all(f"{score:.3f} ±" in own for score in scores)


def test_differences_are_from_the_best():
    result = random_evaluation(["a", "b", "c"])
    totals = result.scores["total"].sort_values()
    (against,) = (block for block in blocks(result) if block.title == "Against the best")
    assert totals.index[-1] in against.caption
    assert against.cells["total"].iloc[-1].startswith(f"{totals.iloc[0] - totals.iloc[-1]:+.3f} ±")


def test_unlike_metrics_are_not_ranked_without_a_total():
    text = repr(from_scores({"b": {"bras": 0.1, "from_a_later_release": 0.9}, "a": {"bras": 0.2}}))
    assert "rank" not in text.lower()
    assert re.search(r"Other +from_a_later_release\nb +0.900\na +n/a", text)


def test_names_stay_text_in_a_notebook():
    result = random_evaluation(MARKUP_NAMES)
    fragment = result._repr_html_()
    assert "<script" not in fragment
    assert all(html.escape(name) in fragment for name in MARKUP_NAMES)
    assert "mathjax_ignore" in fragment
    assert fragment.index(result.findings[0]) < fragment.index("<table") < fragment.index("left out labels")


def test_the_only_embedding_with_a_score_is_not_ranked_first():
    assert "rank" not in repr(from_scores({"X_pca": {"bras": 0.5}, "graph": {"bras": np.nan}})).lower()
