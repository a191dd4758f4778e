import os
import subprocess
import sys
import warnings
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sc_metrics
from sc_metrics import Evaluation
from sc_metrics.evaluation.table import METRICS

KEYS = ("batch", "cell_type")


def write_zarr(adata):
    with warnings.catch_warnings(action="ignore"):  # anndata announces changes to its zarr defaults
        adata.write_zarr("data.zarr")


def assert_saved(expected, path="run.json"):
    saved = Evaluation.load(path)
    pd.testing.assert_frame_equal(saved.scores, expected.scores, rtol=1e-9)
    assert (saved.notes, saved.parameters, saved.baseline) == (expected.notes, expected.parameters, expected.baseline)


@pytest.mark.parametrize("file", ["data.h5ad", "data.zarr"])
def test_the_scores_are_those_of_evaluate(shell, data, file):
    write_zarr(data)
    result = shell(f"score {file} KEYS --embed X_mixed --baseline X_emb --out scores.csv --out run.json")
    expected = sc_metrics.evaluate(data, *KEYS, "X_mixed", baseline="X_emb")
    assert (result.status, result.err) == (0, "")
    assert all(f"{score:.3f}" in result.out for score in expected.scores.to_numpy().ravel())
    assert max(map(len, result.out.splitlines())) <= 80
    pd.testing.assert_frame_equal(pd.read_csv("scores.csv", index_col=0), expected.scores, rtol=1e-12)
    assert_saved(expected)


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("--metric bras --uncertainty --no-ceilings", {"metrics": "bras", "uncertainty": True, "ceilings": False}),
        ("--sample 100 --seed 3 --jobs 1", {"sample": 100, "rng": 3}),
        ("--metric ilisi --distance graph", {"metrics": "ilisi", "distance": "graph"}),
        ("--metric leiden_ari --resolution .3 --resolution 1", {"metrics": "leiden_ari", "resolutions": [0.3, 1]}),
        ("--metric bras --approximate", {"metrics": "bras", "approximate": True}),
    ],
)
@pytest.mark.filterwarnings("ignore::sc_metrics.LeftOutWarning")
def test_options_reach_evaluate(shell, data, line, options):
    assert shell(f"score data.h5ad KEYS --embed X_emb --out run.json {line}").status == 0
    assert_saved(sc_metrics.evaluate(data, *KEYS, "X_emb", **options))


@pytest.mark.filterwarnings("ignore::sc_metrics.LeftOutWarning")
def test_every_metric_gets_what_it_reads(shell, data):
    rng = np.random.default_rng(0)
    counts = np.log1p(rng.poisson(rng.gamma(1, 2, 60), (300, 60)), dtype=np.float32)
    obs = data.obs.assign(S_score=rng.random(300), G2M_score=rng.random(300), pseudotime=data.obsm["X_emb"][:, 0])
    corrected = counts + rng.random(counts.shape, np.float32)
    whole = anndata.AnnData(sparse.csr_matrix(counts), obs, obsm={"X_emb": data.obsm["X_emb"], "corrected": corrected})
    whole.write_h5ad("whole.h5ad")
    metrics = " ".join(f"--metric {name}" for name in METRICS)
    shell(f"score whole.h5ad KEYS --embed corrected --baseline X_emb --resolution 1 {metrics} --out run.json")
    expected = sc_metrics.evaluate(whole, *KEYS, "corrected", baseline="X_emb", resolutions=1, metrics=METRICS)
    assert expected.scores.loc["corrected"].notna().all()
    assert_saved(expected)


def test_default_stands_for_the_usual_metrics_that_can_run(shell):
    shell("score data.h5ad --batch batch --embed X_emb --metric default --metric kbet --out run.json")
    assert Evaluation.load("run.json").parameters["metrics"] == ["ilisi", "kbet"]


def test_tables_from_r_score_like_the_file(shell, data):
    Path("runs/theta=2").mkdir(parents=True)
    for key, path in (("X_emb", "pca.csv"), ("X_mixed", "runs/theta=2/harmony.csv")):
        pd.DataFrame(data.obsm[key].astype(float), data.obs_names).sample(frac=1, random_state=0).to_csv(path)
    data.obs["pseudotime"] = data.obsm["X_mixed"][:, 0].astype(float)
    data.obs[::-1].to_csv("cells.tsv", sep="\t", index_label=False)
    data.obsm["pca"], data.obsm["harmony"] = data.obsm["X_emb"], data.obsm["X_mixed"]
    expected = sc_metrics.evaluate(data, *KEYS, "harmony", baseline="pca", metrics=["bras", "trajectory_conservation"])
    for inputs in ("cells.tsv --baseline pca.csv", "data.h5ad --obs cells.tsv --baseline pca=X_emb"):
        metrics = "--metric bras --metric trajectory_conservation"
        shell(f"score {inputs} KEYS --embed runs/theta=2/harmony.csv {metrics} --out run.json")
        pd.testing.assert_frame_equal(Evaluation.load("run.json").scores, expected.scores, atol=1e-5)


@pytest.mark.parametrize("baseline", ["before", "X_emb"])
def test_the_baseline_may_be_one_of_the_embeddings(shell, baseline):
    shell(f"score data.h5ad KEYS --embed X_mixed --embed before=X_emb --baseline {baseline} --metric bras --out a.json")
    saved = Evaluation.load("a.json")
    assert (list(saved.scores.index), saved.baseline) == (["X_mixed", "before"], "before")


def test_the_report_has_the_diagnosis_and_a_graph_does_not_stop_it(shell, data):
    data.obsp["ring"] = sparse.csr_matrix(sparse.eye(300, k=1) + sparse.eye(300, k=-1))
    data.write_h5ad("data.h5ad")
    result = shell("score data.h5ad KEYS --embed X_emb --embed ring --metric bras --diagnose --out report.html")
    for text in (result.out, Path("report.html").read_text(encoding="utf-8")):
        assert "Label in X_emb" in text
        assert "ring has no diagnosis" in text


def test_cells_without_a_label_are_counted_once(shell, data):
    data.obs.iloc[:7, 1] = np.nan
    data.write_h5ad("data.h5ad")
    result = shell("score data.h5ad KEYS --embed X_emb --metric bras")
    assert (result.out.count("7 cells have no value in 'cell_type'"), result.err) == (1, "")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("absent.h5ad KEYS --embed X_emb", "absent.h5ad does not exist"),
        ("cut.h5ad KEYS --embed X_emb", "truncated file"),
        ("text.h5ad KEYS --embed X_emb", "Cannot read text.h5ad as AnnData"),
        ("folder KEYS --embed X_emb", "Cannot read folder as AnnData"),
        ("data.h5ad --batch Batch --embed X_emb", "'Batch' is not in the columns of data.h5ad. Nearest: 'batch'"),
        ("data.h5ad KEYS --embed X_mix", "Nearest: 'X_mixed'"),
        ("data.h5ad KEYS --embed X", "'X' is not in the embeddings"),
        ("data.h5ad KEYS --embed X_emb --baseline X_nan", "'X_nan' has NaN or infinite values in 300"),
        ("data.h5ad KEYS --embed absent.csv", "absent.csv does not exist"),
        ("data.h5ad KEYS --embed a/emb.csv --embed b/emb.csv", "both be called 'emb'"),
        ("data.h5ad KEYS --embed X_emb --metric brass", "Nearest: 'bras'"),
        ("data.h5ad KEYS --embed X_emb --jobs 0", "positive number of threads"),
        ("data.h5ad KEYS --embed X_emb --sample -1", "got -1"),
        ("data.h5ad --batch batch --embed X_emb --diagnose", "--diagnose needs --label"),
        ("data.h5ad KEYS --embed X_emb --out absent/scores.csv", "does not exist"),
        ("data.h5ad KEYS --embed X_emb --out scores.xlsx", "must end in one of .json, .csv, .tsv, .html"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_the_output_whole(refusal, line, cause):
    Path("cut.h5ad").write_bytes(Path("data.h5ad").read_bytes()[:20_000])
    Path("text.h5ad").write_text("not HDF5")
    Path("folder").mkdir()
    Path("old.csv").write_text("earlier scores")
    assert cause in refusal(f"score --out old.csv {line}")


def test_a_damaged_zarr_store_is_named(refusal, data):
    write_zarr(data)
    chunk = next(filter(Path.is_file, Path("data.zarr/obsm/X_emb").rglob("[0-9]*")))
    chunk.write_bytes(chunk.read_bytes()[:10])
    assert "Cannot read data.zarr as AnnData" in refusal("score data.zarr KEYS --embed X_emb")
    chunk.unlink()
    assert "chunks of 'X_emb' are missing" in refusal("score data.zarr KEYS --embed X_emb")


@pytest.mark.parametrize(
    "line",
    [
        "data.h5ad --embed X_emb --out data.h5ad",
        "data.h5ad --embed X_emb --out link.csv",
        "data.zarr --embed X_emb --out data.zarr/zarr.json",
        "data.h5ad --embed table.csv --out ./data.zarr/../table.csv",
        "data.h5ad --embed X_emb --baseline before=table.csv --out table.csv",
        "data.h5ad --embed X_emb --obs table.csv --out table.csv",
    ],
)
def test_no_input_can_be_overwritten(refusal, data, line):
    write_zarr(data)
    Path("link.csv").symlink_to("data.h5ad")
    data.obs.to_csv("table.csv")
    assert "would write over the input" in refusal(f"score KEYS {line}")


def test_a_scheduler_gets_the_work_and_changes_no_score(shell, data):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "processes": False, "protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as cluster:
        shell(f"score data.h5ad KEYS --embed X_emb --scheduler {cluster.scheduler_address} --out run.json")
        assert cluster.scheduler.n_tasks > 0
    assert_saved(sc_metrics.evaluate(data, *KEYS, "X_emb"))


def test_a_scheduler_needs_the_dask_extra(refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "dask extra" in refusal("score data.h5ad KEYS --embed X_emb --scheduler inproc://unused")


def run_process(line, **options):
    return subprocess.run([sys.executable, "-X", "importtime", "-m", "sc_metrics", *line.split()], text=True, **options)


def packages_loaded(process):
    return {line.split("|")[-1].strip().split(".")[0] for line in process.stderr.splitlines()}


def test_help_loads_nothing_heavy():
    process = run_process("--help", capture_output=True, check=True)
    assert "sc_metrics" in packages_loaded(process)
    assert not packages_loaded(process) & {"numba", "scanpy", "pynndescent", "matplotlib", "dask", "numpy", "pandas"}


@pytest.mark.parametrize("command", ["score", "check", "diagnose", "merge"])
def test_each_command_has_help(shell, command):
    result = shell(f"{command} --help")
    assert (result.status, "--out FILE" in result.out) == (0, True)


def test_a_plain_run_loads_only_what_it_needs_and_prints_in_any_encoding(data):
    line = "score data.h5ad --batch batch --label cell_type --embed naïve=X_emb --out scores.csv"
    process = run_process(line, capture_output=True, check=True, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "na\\xefve" in process.stdout
    assert "anndata" in packages_loaded(process)
    assert not packages_loaded(process) & {"matplotlib", "scanpy", "sklearn", "pynndescent"}
