import anndata
import numpy as np
import pytest
from scipy import sparse

import sc_metrics
from sc_metrics.evaluation.table import METRICS
from sc_metrics.metrics._call import open_workspace

from helpers import make_adata

# Along a graph, LISI warns of the cells that reach too few others.
pytestmark = pytest.mark.filterwarnings("ignore::sc_metrics.LeftOutWarning")


@pytest.fixture
def complete():
    """Data with every part that any metric needs. The embedding doubles as corrected expression."""
    cells, rng = make_adata(300, n_dims=120, n_batches=2), np.random.default_rng(0)
    points = 0.2 * cells.obsm["X_emb"] + rng.random(120) + rng.gamma(2, size=(300, 120))
    before = points + rng.random(points.shape) + cells.obs["batch"].cat.codes.to_numpy()[:, None]
    obs = cells.obs.assign(S_score=points[:, 0], G2M_score=points[:, 1], pseudotime=points[:, 2])
    adata = anndata.AnnData(np.abs(before), obs=obs, obsm={"X_emb": points, "X_pca": before})
    with open_workspace(adata, "X_emb") as work:
        adata.obsp["graph"] = sparse.csr_matrix(work.neighborhoods().graph())
    return adata


def evaluate(adata, label_key="cell_type", embed="X_emb", baseline="X_pca"):
    result = sc_metrics.evaluate(adata, "batch", label_key, embed, metrics=METRICS, baseline=baseline)
    return result.scores.loc[embed, list(METRICS)], " ".join(result.notes)


def test_evaluate_gives_what_each_function_gives_and_writes_nothing(complete):
    untouched = complete.copy()
    for name, value in evaluate(complete)[0].items():
        needs, (low, high) = METRICS[name].needs, METRICS[name].range
        keys = [key for need, key in [("batch", "batch"), ("label", "cell_type")] if need in needs]
        options = {"baseline": "X_pca"} if "baseline" in needs else {}
        assert low <= value == getattr(sc_metrics, name)(complete, *keys, "X_emb", **options) <= high, name
    assert repr(complete) == repr(untouched)
    assert complete.obs.equals(untouched.obs)
    for ours, theirs in [(complete.X, untouched.X), *zip(complete.obsm.values(), untouched.obsm.values(), strict=True)]:
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("part", ["batch", "label", "coordinates", "baseline", "expression", "corrected", "columns"])
def test_exactly_the_metrics_that_need_a_missing_part_are_nan(complete, part):
    options = {"label": {"label_key": None}, "coordinates": {"embed": "graph"}, "baseline": {"baseline": None}}
    if part == "batch":
        complete.obs["batch"] = "one"
    elif part == "expression":
        complete.X = None
    elif part == "corrected":
        complete.obsm["X_emb"] = complete.obsm["X_emb"][:, :50]
    elif part == "columns":
        complete.obs = complete.obs[["batch", "cell_type"]]
    scores, notes = evaluate(complete, **options.get(part, {}))
    needy = [name for name, metric in METRICS.items() if part in metric.needs or (part == "columns" and metric.columns)]
    assert list(scores.index[scores.isna()]) == needy
    assert all(name in notes for name in needy)
