"""The data sets that the benchmarks run on."""

import os
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

N_GENES = 1000
MOST_CELLS_WITH_EXPRESSION = 25_000


def atlas(n_cells, n_dims=30, n_types=30, n_sites=4, per_site=3, seed=0):
    """Return points, labels and batches: types of unequal size in lineages, and batches nested in sites."""
    rng = np.random.default_rng(seed)
    decay, n_lineages, n_batches = (1 + np.arange(n_dims) / 2) ** -0.5, max(2, n_types // 5), n_sites * per_site

    def normal(n_rows, scale, n_columns=n_dims):
        return scale * rng.normal(size=(n_rows, n_columns))

    centres = normal(n_lineages, 4 * decay)[rng.integers(n_lineages, size=n_types)] + normal(n_types, 1.8 * decay)
    abundance = rng.lognormal(0, 1.2, n_types)
    batches = rng.choice(n_batches, n_cells, p=rng.dirichlet([8.0] * n_batches))
    labels = np.empty(n_cells, np.int64)
    for batch, shares in enumerate(abundance * rng.gamma(2, size=(n_batches, n_types))):
        cells = np.flatnonzero(batches == batch)
        labels[cells] = rng.choice(n_types, len(cells), p=shares / shares.sum())
    points = centres[labels] + normal(n_cells, 0.6)
    for label in range(n_types):  # each type varies along six directions of its own
        cells = np.flatnonzero(labels == label)
        points[cells] += normal(len(cells), 1 / (1 + np.arange(6) / 2), 6) @ normal(6, 1.3 * decay)
    shifts = np.repeat(normal(n_sites, 0.25), per_site, axis=0) + normal(n_batches, 0.08)
    return (points + shifts[batches]).astype(np.float32), labels, batches


def reshaped(n_cells, shape):
    """Return an atlas's labels and batches with other points."""
    rng, (points, labels, batches) = np.random.default_rng(1), atlas(n_cells)
    noise = rng.normal(size=points.shape)
    time = (labels + rng.random(n_cells)) / 30
    points = {
        "unstructured": noise,
        "trajectory": 20 * np.sin(np.outer(time, rng.uniform(0, 6, 30))) + noise,
        "heavy-tails": points * rng.lognormal(0, 1, (n_cells, 1)),
        "repeats": points[np.arange(n_cells) // 10],
        "whole-numbers": np.round(points / 2),
        "third-identical": np.where(rng.random((n_cells, 1)) < 1 / 3, points[0], points),
    }[shape]
    return points.astype(np.float32), labels, batches


def foundation_model(n_cells):
    """Return an atlas spread over 768 dimensions as unit vectors, none of which matters more than the others."""
    rng, (points, labels, batches) = np.random.default_rng(1), atlas(n_cells, seed=1)
    points = np.tanh(points @ rng.normal(0, 0.1, (30, 768)) + rng.normal(size=768)).astype(np.float32)
    points += 0.1 * rng.standard_normal(points.shape, np.float32)
    return points / np.linalg.norm(points, axis=1, keepdims=True), labels, batches


def one_large_label(n_cells):
    """Return an atlas in double precision, of which nine tenths bear one label."""
    points, labels, batches = atlas(n_cells, n_dims=50, seed=2)
    merged = np.cumsum(np.bincount(labels)) < 0.9 * n_cells
    return points.astype(np.float64), np.where(merged[labels], 0, labels), batches


SHAPES = {
    "atlas": atlas,
    "unstructured": lambda n: reshaped(n, "unstructured"),
    "trajectory": lambda n: reshaped(n, "trajectory"),
    "2-dimensions": lambda n: atlas(n, n_dims=2),
    "512-dimensions": lambda n: atlas(n, n_dims=512),
    "500-batches": lambda n: atlas(n, n_sites=50, per_site=10),
    "300-labels": lambda n: atlas(n, n_types=300),
    "2-labels": lambda n: atlas(n, n_dims=50, n_types=2, n_sites=2, per_site=1),
    "heavy-tails": lambda n: reshaped(n, "heavy-tails"),
    "repeats": lambda n: reshaped(n, "repeats"),
    "whole-numbers": lambda n: reshaped(n, "whole-numbers"),
    "third-identical": lambda n: reshaped(n, "third-identical"),
    "foundation-model": foundation_model,
    "one-large-label": one_large_label,
}


def as_adata(points, labels, batches):
    obs = pd.DataFrame({"batch": batches, "cell_type": labels}, index=np.arange(len(points)).astype(str))
    obs = obs.astype("category").apply(lambda column: column.cat.rename_categories(str))
    return anndata.AnnData(obs=obs, obsm={"X_emb": points})


def load(name):
    """Return SHAPE:CELLS, or the last embedding of the file NAME.h5ad in the folder SC_METRICS_REFERENCE_DATA."""
    if ":" in name:
        shape, n_cells = name.split(":")
        return as_adata(*SHAPES[shape](int(n_cells)))
    real = anndata.read_h5ad(Path(os.environ["SC_METRICS_REFERENCE_DATA"], f"{name}.h5ad"))
    key = "X_harmony" if "X_harmony" in real.obsm else "X_optimized"
    return as_adata(real.obsm[key], real.obs["cell_type"].cat.codes.values, real.obs["batch"].cat.codes.values)


def with_everything(adata):
    """Add a baseline, cell-cycle scores, a pseudotime and, up to a size, expression before and after correction."""
    rng, points, batches = np.random.default_rng(2), adata.obsm["X_emb"], adata.obs["batch"].cat.codes.values
    shifts = points.std() * rng.normal(size=(batches.max() + 1, points.shape[1]))
    obsm = {"X_emb": points, "X_pca": (points + shifts[batches]).astype(np.float32)}
    first, second = (points[:, :2] / points[:, :2].std(axis=0)).T
    obs = adata.obs.assign(S_score=first, G2M_score=second, dpt_pseudotime=pd.Series(first).rank(pct=True).values)
    if adata.n_obs > MOST_CELLS_WITH_EXPRESSION:
        return anndata.AnnData(obs=obs, obsm=obsm)
    rates = rng.gamma(0.5, 0.4, N_GENES) * np.exp(np.tanh(np.c_[first, second] @ rng.normal(0, 0.5, (2, N_GENES))))
    expression = np.log1p(rng.poisson(rates) * rng.uniform(1, 2, (len(rates), 1))).astype(np.float32)
    obsm["corrected"] = expression * rng.uniform(0.5, 1.5, expression.shape).astype(np.float32)
    return anndata.AnnData(sparse.csr_matrix(expression), obs=obs, obsm=obsm)
