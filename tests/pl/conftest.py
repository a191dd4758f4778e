import matplotlib.pyplot as plt
import numpy as np
import pytest

import sc_metrics

from helpers import make_adata
from results import MARKUP_NAMES


@pytest.fixture(autouse=True)
def _without_a_screen():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def diagnosis():
    """Five batches from two sites, and three labels, all with names that look like markup."""
    adata = make_adata(n_batches=5, batch_shift=0)
    adata.obsm["X_emb"] += 2 * (adata.obs["batch"].cat.codes.to_numpy() % 2)[:, np.newaxis]
    adata.obs["batch"] = adata.obs["batch"].cat.rename_categories(MARKUP_NAMES)
    adata.obs["cell_type"] = adata.obs["cell_type"].cat.rename_categories(MARKUP_NAMES[:3])
    return sc_metrics.diagnose(adata, "batch", "cell_type", "X_emb")
