"""Generated data on which every metric of scib is defined."""

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

from sc_metrics.scib.preprocessing import get_cell_cycle_genes

# Every flag of `metrics` but kBET, for which scib needs R.
WITHOUT_R = dict.fromkeys(
    [
        "ari_",
        "nmi_",
        "silhouette_",
        "pcr_",
        "cell_cycle_",
        "hvg_score_",
        "isolated_labels_",
        "graph_conn_",
        "trajectory_",
        "lisi_graph_",
    ],
    True,
)


def before_and_after(n_cells=500, n_genes=300, n_labels=4, n_batches=3, seed=0):
    """Return log expression before and after a partial correction; the second also has `X_emb`.

    The first two types form a trajectory, the last is missing from one batch, and all cells cycle.
    """
    rng = np.random.default_rng(seed)
    labels, time, angle = rng.integers(n_labels, size=n_cells), rng.random(n_cells), rng.uniform(0, 6.3, n_cells)
    batches = np.where(labels == n_labels - 1, *(rng.integers(n, size=n_cells) for n in (n_batches - 1, n_batches)))
    on_path = labels < 2
    labels[on_path] = time[on_path] > 0.4
    states = 0.9 * rng.normal(size=(n_labels, 12))[np.where(on_path, 0, labels)] + 0.7 * rng.normal(size=(n_cells, 12))
    states[:, 0] += np.where(on_path, 8 * time, 0)
    shifts = rng.normal(size=(n_batches, 12))[batches]
    markers = get_cell_cycle_genes("mouse")
    loadings, level = 0.15 * rng.normal(size=(12, n_genes)), rng.normal(-0.3, 1, n_genes)
    log_means = level + (states + 0.9 * shifts) @ loadings
    log_means[:, : len(markers)] += 0.7 * np.where(
        markers["phase"] == "S", *[f(angle)[:, None] for f in (np.sin, np.cos)]
    )
    expression = np.log1p(rng.poisson(np.exp(log_means))).astype(np.float32)
    corrected = (expression * np.exp(-0.2 * shifts @ loadings)).astype(np.float32)
    obs = pd.DataFrame(
        {
            "batch": pd.Categorical([f"batch{code}" for code in batches]),
            "cell_type": pd.Categorical([f"type{code}" for code in labels]),
            "dpt_pseudotime": np.where(on_path, time, np.nan),
        },
        index=[f"cell{row}" for row in range(n_cells)],
    )
    var = pd.DataFrame(index=[*markers["gene_name"], *(f"gene{column}" for column in range(len(markers), n_genes))])
    embedding = np.column_stack([states + 0.25 * shifts, 0.8 * np.sin(angle), 0.8 * np.cos(angle)]).astype(np.float32)
    return (
        anndata.AnnData(sparse.csr_matrix(expression), obs, var),
        anndata.AnnData(sparse.csr_matrix(corrected), obs.copy(), var.copy(), obsm={"X_emb": embedding}),
    )
