import operator

import numpy as np
import pandas as pd
import pytest

from results import from_scores

RESULT = from_scores(
    {
        "X_pca": {"bras": 0.5, "cilisi": 0.25, "leiden_ari": 0.75},
        "good": {"bras": 0.875, "cilisi": 0.5, "leiden_ari": 0.71},
        "run 2: graph": {"bras": np.nan, "cilisi": 0.625, "leiden_ari": 0.69},
    },
    baseline="X_pca",
    ceilings=pd.DataFrame({"cilisi": [0.5, 0.55, 0.75]}, ["X_pca", "good", "run 2: graph"]),
)


@pytest.mark.parametrize(
    ("requirement", "passed"),
    [
        ("cilisi>=0.5", [True, True]),
        ("cilisi>0.5", [False, True]),
        (" cilisi <= .5 ", [True, False]),
        ("cilisi<5e-1", [False, False]),
        ("leiden_ari>-0.1", [True, True]),
        ("leiden_ari>=baseline", [False, False]),
        ("leiden_ari>=baseline-0.05", [True, False]),
        ("cilisi >= baseline + 0.3", [False, True]),
        ("cilisi>=ceiling-0.1", [True, False]),
        ("bras>=0", [True, False]),
        ("bras<=1", [True, False]),
        ("batch_removal>=0.6", [True, False]),
    ],
)
def test_a_requirement_applies_to_all_but_the_baseline_and_nan_fails(requirement, passed):
    verdict = RESULT.check(requirement)
    assert verdict.table["embedding"].tolist() == ["good", "run 2: graph"]
    assert verdict.table["passed"].tolist() == passed
    assert bool(verdict) is verdict.passed is all(passed)


def test_a_requirement_can_name_its_embedding():
    verdict = RESULT.check("good:bras>=0.8", "run 2: graph: cilisi>0.6", "X_pca:bras<0.6")
    assert verdict
    assert verdict.table["score"].tolist() == [0.875, 0.625, 0.5]


def test_an_undefined_baseline_fails():
    assert not from_scores({"a": {"bras": np.nan}, "b": {"bras": 1}}, baseline="a").check("bras>=baseline")


def test_verdicts_agree_with_plain_comparisons():
    rng = np.random.default_rng(0)
    for sign, compare in {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}.items():
        for base, score, offset in (rng.integers(-3, 4, (20, 3)) / 8).tolist():
            result = from_scores({"a": {"bras": base}, "b": {"bras": score}}, baseline="a")
            assert result.check(f"bras{sign}baseline{offset:+}").passed == compare(score, base + offset)


def test_the_verdict_shows_a_near_miss_and_an_undefined_score():
    verdict = from_scores({"near": {"bras": 0.79996}, "graph": {"bras": np.nan}}).check("bras>=0.8")
    assert repr(verdict).splitlines() == [
        "FAIL  near: bras>=0.8 (score 0.79996, limit 0.80000)",
        "FAIL  graph: bras>=0.8 (score undefined, limit 0.800)",
        "Failed 2 of 2 checks.",
    ]


@pytest.mark.parametrize(
    "text", ["", "bras", "bras=0.8", "bras=>0.8", "bras>=0,8", "bras>=nan", "bras>=0.5 or True", "bras>=baseline*0.9"]
)
def test_only_one_comparison_is_understood(text):
    with pytest.raises(ValueError, match="Cannot read the requirement"):
        RESULT.check(text)


def test_a_requirement_is_never_run_as_code(tmp_path):
    with pytest.raises(ValueError, match="Cannot read the requirement"):
        RESULT.check(f"bras>=open({str(tmp_path / 'made')!r}, 'w').write('')")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("result", "requirements", "cause"),
    [
        (RESULT, ["brass>=0.8"], "Nearest: 'bras'"),
        (RESULT, ["ilisi>=0.8"], "needs ilisi, which was not among"),
        (RESULT, ["total>=0.8"], "needs leiden_nmi"),
        (RESULT, ["bras>=ceiling"], "none for bras"),
        (RESULT, ["god:bras>=0.8"], "Nearest: 'good'"),
        (RESULT, [], "nothing to check"),
        (from_scores({"a": {"bras": 1}}), ["bras>=baseline"], "needs a baseline"),
        (from_scores({"a": {"bras": 1}}, baseline="a"), ["bras>=0.8"], "there is no other"),
    ],
)
def test_what_cannot_be_answered_is_an_error_and_not_a_verdict(result, requirements, cause):
    with pytest.raises(ValueError, match=cause):
        result.check(*requirements)


def test_a_list_of_requirements_is_refused_with_the_remedy():
    with pytest.raises(ValueError, match="Give each comparison on its own"):
        from_scores({"a": {"bras": 0.5}}).check(["bras>0", "bras<1"])
