import os
import sys
from pathlib import Path

import numpy as np
import pytest

import sc_metrics
from sc_metrics import Evaluation

from results import from_scores

CHECK = "check data.h5ad KEYS --embed X_mixed --baseline X_emb"


@pytest.mark.parametrize(
    ("requirements", "status", "summary"),
    [
        ("--require bras>=0.8 --require 'leiden_ari >= baseline - 0.05'", 0, "Passed 2 of 2 checks."),
        ("--require cilisi>=ceiling-0.1 --require X_emb:bras<0.9", 0, "Passed 2 of 2 checks."),
        ("--require bras>=0.8 --require batch_removal<baseline", 1, "Failed 1 of 2 checks."),
        ("--require trajectory_conservation>=0", 1, "Failed 1 of 1 checks."),
    ],
)
def test_the_status_is_the_verdict(shell, requirements, status, summary):
    result = shell(f"{CHECK} {requirements}")
    assert (result.status, result.out.splitlines()[-1], result.err) == (status, summary, "")


def test_a_verdict_alone_runs_only_its_metrics(shell):
    assert "leiden" not in shell(f"{CHECK} --require bras>=0.8").out


def test_a_failed_check_still_writes_its_results(shell):
    assert shell(f"{CHECK} --require kbet>=2 --resolution 1 --out run.json --out report.html").status == 1
    assert Evaluation.load("run.json").scores[["total", "kbet"]].notna().all(axis=None)
    assert "Failed 1 of 1" in Path("report.html").read_text(encoding="utf-8")


def test_saved_scores_can_be_checked(shell, refusal):
    from_scores({"a": {"bras": 0.9, "ilisi": np.nan}}).save("run.json")
    assert [shell(f"check run.json --require {rule}").status for rule in ("bras>=0.8", "ilisi<=1")] == [0, 1]
    assert "needs cilisi" in refusal("check run.json --require cilisi>=0.8")
    assert "--seed cannot apply" in refusal("check run.json --require bras>=0.8 --seed 0")
    assert "would write over the input" in refusal("check run.json --require bras>=0.8 --out run.json")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("KEYS --embed X_emb --require bras", "In a shell it needs quotes"),
        ("KEYS --embed X_emb --require brass>=0.8", "Nearest: 'bras'"),
        ("KEYS --embed X_emb --require bras>=baseline", "needs a baseline"),
        ("KEYS --embed X_emb --require pcr_comparison>=0.5", "needs --baseline"),
        ("KEYS --embed X_emb --baseline X_emb --require bras>=0.8", "there is no other"),
        ("KEYS --embed X_emb --require X_mixed:bras>=0.8", "not in the scored embeddings"),
        ("KEYS --embed X_emb --require total>=ceiling", "only metrics of batch mixing"),
        ("KEYS --embed X_emb --require bras>=ceiling --no-ceilings", "leave out --no-ceilings"),
        ("KEYS --embed X_nan --require bras>=0.8", "NaN or infinite"),
        ("--batch batch --embed X_emb --require bras>=0.8", "needs --label"),
        ("KEYS --require bras>=0.8", "--batch and --embed are required"),
    ],
)
def test_bad_input_is_status_2_before_any_scoring(refusal, monkeypatch, line, cause):
    monkeypatch.setattr("sc_metrics.evaluation.run.open_runner", None)
    assert cause in refusal(f"check data.h5ad {line}")


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        (RuntimeError("broken"), 3, "internal error"),
        (ImportError("broken"), 3, "Traceback"),
        (MemoryError(), 3, "out of memory"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_a_crash_never_looks_like_a_failed_requirement(shell, monkeypatch, fault, status, message):
    def crash(*arguments, **options):
        raise fault

    monkeypatch.setattr(sc_metrics, "evaluate", crash)
    result = shell(f"{CHECK} --require bras>=0.8 --out run.json")
    assert (result.status, message in result.err) == (status, True)
    assert [path.name for path in Path().iterdir()] == ["data.h5ad"]


def test_a_closed_pipe_ends_quietly(shell, monkeypatch):
    from_scores({"a": {"bras": 0.9}}).save("run.json")
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        result = shell("check run.json --require bras>=0.8")
    assert (result.status, result.err) == (141, "")
