"""Small generated data sets."""

import anndata
import numpy as np
import pandas as pd


def make_adata(n_cells=600, n_dims=8, n_labels=3, n_batches=4, batch_shift=0.6, seed=0):
    """Overlapping cell types in batches: obs has `batch` and `cell_type`, obsm has `X_emb`, and X is None."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(n_labels, n_cells, p=rng.dirichlet(np.full(n_labels, 12.0)))
    batches = rng.integers(n_batches, size=n_cells)
    points = (
        1.5 * rng.normal(size=(n_labels, n_dims))[labels]
        + batch_shift * rng.normal(size=(n_batches, n_dims))[batches]
        + rng.normal(size=(n_cells, n_dims))
    )
    return from_arrays(points.astype(np.float32), [f"type{i}" for i in labels], [f"batch{i}" for i in batches])


def from_arrays(points, labels, batches):
    obs = pd.DataFrame(
        {"batch": pd.Categorical(batches), "cell_type": pd.Categorical(labels)},
        index=[f"cell{i}" for i in range(len(points))],
    )
    return anndata.AnnData(obs=obs, obsm={"X_emb": points})
