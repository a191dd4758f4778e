import csv
import json
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sc_metrics
from sc_metrics import Evaluation

from helpers import make_adata
from results import MARKUP_NAMES, from_scores, random_evaluation

# Written by release 0.1.0. Never write it again: it stands for the files that users keep.
VERSION_1 = Path(__file__).with_name("format_version_1.json")


def assert_same(one, other):
    for field in fields(Evaluation):
        value = getattr(one, field.name)
        if isinstance(value, pd.DataFrame):
            pd.testing.assert_frame_equal(value, getattr(other, field.name), check_exact=True)
        else:
            assert value == getattr(other, field.name), field.name


@pytest.fixture(scope="module")
def run():
    adata = make_adata(300)
    adata.obsm["mixed"] = make_adata(300, batch_shift=0).obsm["X_emb"]
    adata.obsm["noise"] = np.random.default_rng(0).normal(size=(300, 8))

    def evaluate(embeds, metrics=("bras", "cilisi", "leiden_ari", "leiden_nmi"), **options):
        return sc_metrics.evaluate(adata, "batch", "cell_type", embeds, metrics=metrics, resolutions=0.5, **options)

    return evaluate


def test_a_run_comes_back_to_the_bit(run, tmp_path):
    result = run(["mixed"], baseline="X_emb", uncertainty=True)
    result.save(tmp_path / "run.json")
    assert_same(Evaluation.load(tmp_path / "run.json"), result)
    document = json.loads((tmp_path / "run.json").read_text())
    assert (document["format_version"], document["package_version"]) == (1, sc_metrics.__version__)
    assert document["parameters"]["batch_key"] == "batch"


@pytest.mark.parametrize(
    "result", [random_evaluation([*MARKUP_NAMES, "007", "NA", "naïve"]), from_scores({"1": {"bras": np.nan}})]
)
def test_odd_names_and_undefined_scores_come_back_from_strict_json(result, tmp_path):
    result.save(tmp_path / "run.json")
    json.loads((tmp_path / "run.json").read_text(), parse_constant=pytest.fail)
    assert_same(Evaluation.load(tmp_path / "run.json"), result)


def test_a_file_of_format_version_1_opens():
    result = Evaluation.load(VERSION_1)
    assert (result.baseline, result.parameters["n_cells"]) == ("X_pca", 600)
    assert result.scores["bras"].to_dict() == pytest.approx({"X_pca": 0.808600, "X_mixed": 0.938146}, abs=1e-6)
    assert result.scores["trajectory_conservation"].isna().all()
    assert "trajectory_conservation: undefined" in result.notes[-1]
    assert result.ceilings.loc["X_mixed", "cilisi"] == pytest.approx(0.782740, abs=1e-6)
    assert (len(result.intervals), len(result.differences)) == (16, 16)
    assert result.sweeps["resolution"].tolist() == [0.2, 1, 0.2, 1]
    assert result.ranking("bras")["rank"].to_dict() == {"X_mixed": 1, "X_pca": 2}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[:500], "only an evaluation saved as JSON"),
        (lambda text: "[1]", "not an evaluation"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "format version 2.*upgrade"),
        (lambda text: text.replace('"scores"', '"other"'), "damaged"),
        (lambda text: text.replace('"total": ', '"sum": '), "damaged"),
        (lambda text: text.replace('"low": ', '"lowest": '), "damaged"),
        (lambda text: text.replace('"baseline": "X_pca"', '"baseline": "X"'), "damaged"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, change, cause):
    (tmp_path / "run.json").write_text(change(VERSION_1.read_text()))
    with pytest.raises(ValueError, match=cause):
        Evaluation.load(tmp_path / "run.json")


@pytest.mark.parametrize(("suffix", "separator"), [(".csv", ","), (".TSV", "\t")])
def test_tables_hold_the_scores_and_their_intervals(tmp_path, suffix, separator):
    result = random_evaluation(["b, with\ta comma", "a"])
    result.scores.loc["a", "ilisi"], result.scores.loc["a", "leiden_ari"] = np.nan, -0.25
    result.save(path := tmp_path / f"scores{suffix}")
    table = pd.read_csv(path, sep=separator, index_col="embedding")
    pd.testing.assert_frame_equal(table[result.scores.columns], result.scores, rtol=1e-12)
    assert table["total_low"].tolist() == pytest.approx(result.intervals.query("metric == 'total'")["low"].tolist())


def test_no_name_becomes_a_formula(tmp_path):
    formulas = ["=1+1", "+1", "-1", "@SUM(1)", "\t=1", " =1"]
    from_scores({name: {"bras": -0.5} for name in [*formulas, "a;=1", "$x_1$"]}).save(tmp_path / "scores.csv")
    text = (tmp_path / "scores.csv").read_text()
    rows = list(csv.reader(text.splitlines()))[1:]
    assert [row[0] for row in rows] == [*(f"'{name}" for name in formulas), "a;=1", "$x_1$"]
    assert {row[1] for row in rows} == {"-0.5"}
    assert '"a;=1"' in text


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(path, text, encoding):
        path.write_bytes(text[:10].encode())
        raise OSError("No space left on device")

    (path := tmp_path / "run.json").write_text("old")
    monkeypatch.setattr(Path, "write_text", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        from_scores({"a": {"bras": 1}}).save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"one of \.json, \.csv, \.tsv"):
        from_scores({"a": {"bras": 1}}).save(tmp_path / "data.h5ad")


def test_runs_on_separate_embeddings_merge_into_the_joint_run(run):
    joint = run(["mixed", "noise"], baseline="X_emb")
    assert "noise looks overcorrected" in joint.findings[0]
    assert_same(run("mixed", baseline="X_emb").merge(run("noise", baseline="X_emb")), joint)
    assert_same(run("mixed", baseline="X_emb").merge(run("noise")), joint)


def test_runs_of_separate_metrics_merge_into_the_joint_run(run):
    first, *others = (
        run("noise", names, baseline="X_emb") for names in ("bras", "cilisi", ["leiden_ari", "leiden_nmi"])
    )
    assert_same(first.merge(*others), run("noise", baseline="X_emb"))


def test_merged_intervals_are_paired_only_within_a_run(run):
    runs = [run(key, "bras", baseline="X_emb", uncertainty=True) for key in ("mixed", "noise")]
    merged = runs[0].merge(runs[1])
    assert merged.intervals.query("metric == 'bras'")["embedding"].tolist() == ["X_emb", "mixed", "noise"]
    assert set(merged.differences.query("embedding == 'mixed'")["other"]) == {"X_emb"}
    assert merged.ranking("bras").loc["X_emb", "rank"] == 3


def test_a_note_of_one_run_names_its_embeddings():
    one = from_scores({"a": {"bras": 0.5}}, notes=["shared."])
    other = from_scores({"b": {"bras": np.nan}}, notes=["shared.", "bras: undefined."])
    assert one.merge(other).notes == ["shared.", "In the run of b: bras: undefined."]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"parameters": {"n_cells": 601}}, "differ in n_cells: 600 and 601"),
        ({"parameters": {"n_cells": 600, "distance": "graph"}}, "differ in distance"),
        ({"baseline": "b"}, "different baselines"),
        ({"scores": from_scores({"a": {"bras": 0.5}, "b": {"bras": 0.7}}).scores}, "disagree on bras of 'b'"),
    ],
)
def test_runs_that_do_not_belong_together_are_refused(change, cause):
    first = from_scores({"a": {"bras": 0.5}, "b": {"bras": 0.6}}, baseline="a", parameters={"n_cells": 600})
    with pytest.raises(ValueError, match=cause):
        first.merge(replace(first, **change))


def test_the_release_that_computed_the_scores_outlasts_saving_and_merging(tmp_path):
    old, new = from_scores({"a": {"bras": 0.5}}, package_version="0.0.1"), from_scores({"b": {"bras": 0.6}})
    old.save(tmp_path / "old.json")
    old = Evaluation.load(tmp_path / "old.json")
    assert old.package_version == old.merge(old).package_version == "0.0.1"
    assert old.merge(new).merge(new).package_version == f"0.0.1, {sc_metrics.__version__}"
