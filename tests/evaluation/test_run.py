import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sc_metrics
from sc_metrics.evaluation.table import DEFAULT_METRICS

from helpers import make_adata

KEYS = "batch", "cell_type"
TABLES = "scores", "ceilings", "intervals", "differences"


def test_scores_and_sweeps_are_those_of_the_single_functions(adata):
    result = sc_metrics.evaluate(adata, *KEYS, "X_emb", rng=3)
    expected = {name: getattr(sc_metrics, name)(adata, *KEYS, "X_emb") for name in ("bras", "cilisi", "batch_asw")}
    expected |= {name: getattr(sc_metrics, name)(adata, "cell_type", "X_emb") for name in ("clisi", "label_asw")}
    sweep = sc_metrics.leiden_sweep(adata, "cell_type", "X_emb", rng=3)
    expected |= {"ilisi": sc_metrics.ilisi(adata, "batch", "X_emb")}
    expected |= {"leiden_ari": sweep["ari"].max(), "leiden_nmi": sweep["nmi"].max()}
    removal, biology = (expected["bras"] + expected["cilisi"]) / 2, (sweep["ari"].max() + sweep["nmi"].max()) / 2
    expected |= {"batch_removal": removal, "bio_conservation": biology, "total": 0.4 * removal + 0.6 * biology}
    assert result.scores.loc["X_emb"].to_dict() == pytest.approx(expected, abs=1e-12)
    assert list(result.scores.columns[:-3]) == list(DEFAULT_METRICS)
    pd.testing.assert_frame_equal(result.sweeps.drop(columns="embedding").set_index("resolution"), sweep)
    assert result.intervals is result.differences is result.gap_closed is None


def test_parameters_can_be_written_as_json(adata):
    options = {"metrics": "bras", "sample": np.int64(100), "rng": np.int64(4)}
    parameters = sc_metrics.evaluate(adata, *KEYS, "X_emb", **options).parameters
    assert json.loads(json.dumps(parameters)) == parameters
    assert (parameters["n_cells"], parameters["sample"], parameters["rng"]) == (600, 100, 4)


def test_without_labels_only_ilisi_runs(adata):
    result = sc_metrics.evaluate(adata, "batch", None, "X_emb", uncertainty=True)
    assert list(result.scores.dropna(axis=1)) == list(result.ceilings.dropna(axis=1)) == ["ilisi"]
    assert list(result.intervals.dropna()["metric"]) == ["ilisi"]


def test_one_batch_leaves_the_other_metrics(adata):
    adata.obs["batch"] = "only"
    result = sc_metrics.evaluate(adata, *KEYS, "X_emb", metrics=["bras", "label_asw"], uncertainty=True)
    assert list(result.intervals.dropna()["metric"]) == ["label_asw"]
    assert result.ceilings.isna().all(axis=None)
    assert result.notes == ["bras: undefined. 'batch' has only one batch, 'only'; at least two are needed."]


@pytest.mark.parametrize("options", [{"uncertainty": True}, {"sample": 150}, {"uncertainty": True, "sample": 150}])
def test_names_and_threads_change_no_table(options):
    adata = make_adata(300)
    adata.obsm["X_other"] = make_adata(300, batch_shift=0.1).obsm["X_emb"]
    options = {"embeds": "X_other", "baseline": "X_emb", "resolutions": 0.5, **options}
    first = sc_metrics.evaluate(adata, *KEYS, n_jobs=1, **options)
    for key in KEYS:
        adata.obs[key] = -adata.obs[key].cat.codes
    second = sc_metrics.evaluate(adata, *KEYS, n_jobs=2, **options)
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), rtol=0, atol=1e-6)


@pytest.mark.parametrize("options", [{"uncertainty": True}, {"sample": 200}])
def test_missing_values_warn_once(adata, options):
    adata.obs.iloc[:30, 0], adata.obs.iloc[20:60, 1] = np.nan, np.nan
    with pytest.warns(sc_metrics.LeftOutWarning, match="30 cells have no value") as caught:
        result = sc_metrics.evaluate(adata, *KEYS, "X_emb", metrics=["cilisi", "ilisi", "batch_asw"], **options)
    assert len(caught) == 1
    assert result.intervals["standard_error"][:3].between(1e-4, 0.05).all()
    assert (result.ceilings > result.scores[result.ceilings.columns]).iloc[0, :3].all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"uncertainty": 0.9}, "uncertainty must be one of"),
        ({"sample": 0.1}, "sample, at 20 cells for each label, must be a whole number of at least 60"),
        ({"sample": 59}, "at least 60; got 59"),
        ({"baseline": "X_em"}, "Nearest: 'X_emb'"),
    ],
)
def test_bad_options_are_named(adata, options, message):
    with pytest.raises(ValueError, match=message):
        sc_metrics.evaluate(adata, *KEYS, "X_emb", **options)


def test_default_stands_for_the_default_metrics(adata):
    result = sc_metrics.evaluate(adata, "batch", None, "X_emb", metrics=["kbet", "default", "ilisi"])
    assert result.parameters["metrics"] == ["kbet", "ilisi"]


@pytest.mark.parametrize("distance", ["embedding", "graph"])
def test_a_note_says_when_a_graphs_lisi_is_not_comparable(adata, distance):
    adata.obsp["graph"] = sparse.csr_array(1 - np.eye(adata.n_obs))
    result = sc_metrics.evaluate(adata, "batch", None, "graph", distance=distance)
    said = any(note.startswith("ilisi of graph: measured along the graph") for note in result.notes)
    assert said == (distance == "embedding")
