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


def arrays(adata):
    """Return the points, batches and labels of a data set from `make_adata`."""
    return adata.obsm["X_emb"], np.asarray(adata.obs["batch"], str), np.asarray(adata.obs["cell_type"], str)


def awkward_points(shape, n_cells=1800, seed=0):
    """Return points and their groups, in a shape that strains single precision or the bounds that skip work."""
    rng = np.random.default_rng(seed)
    groups = rng.choice(6, n_cells, p=[0.45, 0.3, 0.15, 0.07, 0.02, 0.01])
    n_dims = {"one dimension": 1, "two dimensions": 2, "wide": 150}.get(shape, 10)
    centres, noise = 3 * rng.normal(size=(6, n_dims)), rng.normal(size=(n_cells, n_dims))
    points = centres[groups] + noise
    if shape == "no structure":
        points = noise
    elif shape == "tight and far apart":
        points = 1e3 * centres[groups // 2] + 1e-3 * points
    elif shape == "split groups":
        points = 1e3 * centres[rng.integers(2, size=n_cells)] + 1e-2 * points
    elif shape == "shifted":
        points = points + 1e6
    elif shape == "tiny":
        points = points * 1e-30
    elif shape == "outlier":
        points[0] *= 1e25
    elif shape == "duplicates":
        points = points[rng.integers(n_cells // 20, size=n_cells)]
    elif shape == "trajectory":
        time = np.sort(rng.random(n_cells))
        points, groups = np.sin(np.outer(time, np.arange(1, 11))) + 0.01 * noise, (6 * time).astype(int)
    elif shape == "heavy tails":
        points = centres[groups] + rng.standard_cauchy((n_cells, n_dims))
    return points, groups


AWKWARD_SHAPES = [
    "clusters",
    "no structure",
    "one dimension",
    "two dimensions",
    "wide",
    "tight and far apart",
    "split groups",
    "shifted",
    "tiny",
    "outlier",
    "duplicates",
    "trajectory",
    "heavy tails",
]
