"""The five simulated data sets of the BRAS paper."""

from typing import cast

import numpy as np
from anndata import AnnData

from sc_metrics._inputs.keys import check_choice
from sc_metrics._inputs.seeds import Seed
from sc_metrics._runtime.blas import single_threaded_blas
from sc_metrics.simulate._parameters import Level, random_stream, storable_seed
from sc_metrics.simulate._splat import splat

_SITE_EFFECTS = {"strong": 0.06, "intermediate": 0.045, "mild": 0.03, "none": 0.0, "overcorrected": 0.0}

SCENARIOS = tuple(_SITE_EFFECTS)
"""The names that `scenario` takes, from the strongest batch effect to overcorrection."""


def scenario(name: str, rng: Seed = 0, *, n_jobs: int | None = None) -> AnnData:
    """Simulate one of the nested-batch data sets of Rautenstrauch and Ohler, the paper that introduced BRAS.

    Each has 1,000 genes and four batches of 1,000 cells, two from each of two sites, with three cell types in
    shares of 20, 30 and 50%. The sites differ. The two batches of a site differ only by about two stray counts in
    each cell of the second, so every batch has a near twin, and that is what misleads Batch ASW.

    Parameters
    ----------
    name
        "strong", "intermediate" or "mild" for the size of the site effect; "none" for perfect integration;
        "overcorrected" for no site effect and no difference between the cell types either.
    rng
        Seed or generator. Scenarios with the same seed have the same cells, so their embeddings can be compared.
    n_jobs
        Number of threads; all cores by default.

    Returns
    -------
    AnnData
        As from `splat`: counts in `X`, and `batch`, `site` and `cell_type` in `obs`. ``obsm["X_pca"]`` has 50
        principal components of the log-normalised counts. `uns` has the scenario's name and seed under `scenario`,
        and under `splat` the parameters of the counts before the stray ones were added.

    Examples
    --------
    >>> adata = scenario("strong")
    >>> adata.obs.groupby("site", observed=True)["batch"].nunique().to_dict()
    {'Site1': 2, 'Site2': 2}
    >>> adata.obsm["X_pca"].shape
    (4000, 50)
    """
    check_choice("The scenario", name, SCENARIOS)
    seed, strength = storable_seed(rng), _SITE_EFFECTS[name]
    adata = splat(
        n_genes=1000,
        batch_cells=[1000] * 4,
        batch_fac_loc=0,
        batch_fac_scale=0,
        levels={"site": Level(units=["Site1", "Site1", "Site2", "Site2"], fac_loc=strength, fac_scale=strength)},
        group_prob=[0.2, 0.3, 0.5],
        de_prob=0 if name == "overcorrected" else [0.01, 0.02, 0.05],
        rng=seed,
        n_jobs=n_jobs,
    )
    counts = cast("np.ndarray", adata.X)
    if name != "none":
        second_of_site = adata.obs["batch"].isin(["Batch2", "Batch4"]).to_numpy()
        stream = random_stream(seed, "stray counts")
        stray = splat(n_genes=1000, batch_cells=2000, lib_loc=0.2, lib_scale=1, rng=stream, n_jobs=n_jobs)
        counts[second_of_site] += cast("np.ndarray", stray.X)
    adata.obsm["X_pca"] = _principal_components(counts)
    adata.uns["scenario"] = {"name": name, "rng": seed}
    return adata


def _principal_components(counts: np.ndarray) -> np.ndarray:
    import scanpy as sc

    expression = AnnData(counts.astype(np.float64))
    sc.pp.normalize_total(expression)
    sc.pp.log1p(expression)
    # The same components as from scanpy's default solver, sooner and with no random start.
    with single_threaded_blas():
        return sc.pp.pca(expression.X, n_comps=50, svd_solver="covariance_eigh")
