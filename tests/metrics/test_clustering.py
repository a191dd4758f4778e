import numpy as np
import pytest

import sc_metrics

from helpers import from_arrays


def test_separate_types_are_recovered_and_noise_is_not():
    rng = np.random.default_rng(0)
    labels = np.arange(450) % 3
    adata = from_arrays(rng.normal(size=(450, 6)) + 20 * np.eye(6)[labels], labels, np.arange(450) % 2)
    adata.obsm["noise"] = rng.normal(size=(450, 6))
    assert sc_metrics.leiden_ari(adata, "cell_type", "X_emb") == 1
    assert sc_metrics.leiden_nmi(adata, "cell_type", "X_emb") == pytest.approx(1)
    assert sc_metrics.leiden_ari(adata, "cell_type", "noise") < 0.02


def test_scores_are_the_best_of_the_sweep(adata):
    sweep = sc_metrics.leiden_sweep(adata, "cell_type", "X_emb")
    assert sweep.index.tolist() == pytest.approx(np.arange(0.1, 2.05, 0.1))
    assert sweep["n_clusters"].iloc[0] < sweep["n_clusters"].iloc[-1]
    assert sc_metrics.leiden_ari(adata, "cell_type", "X_emb") == sweep["ari"].max()
    assert sc_metrics.leiden_nmi(adata, "cell_type", "X_emb") == sweep["nmi"].max()
    assert sc_metrics.leiden_ari(adata, "cell_type", "X_emb", resolutions=2) == sweep.loc[2, "ari"]
    assert sc_metrics.leiden_ari(adata, "cell_type", "X_emb", resolutions=2, rng=1) != sweep.loc[2, "ari"]


@pytest.mark.parametrize("options", [{"resolutions": []}, {"resolutions": [0, 1]}, {"n_neighbors": 1}, {"rng": -1}])
def test_bad_options_are_named(adata, options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        sc_metrics.leiden_sweep(adata, "cell_type", "X_emb", **options)
