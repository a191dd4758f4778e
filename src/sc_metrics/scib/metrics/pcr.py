"""scib's principal component regression."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_metrics._core.arrays import Matrix
from sc_metrics._core.regression import component_regression, variance_removed
from sc_metrics._inputs.embedding import read_embedding
from sc_metrics._inputs.errors import UndefinedMetricError, warn_left_out
from sc_metrics._inputs.groups import Groups, are_quantities, as_groups, missing_cautions, read_column, require_groups
from sc_metrics._inputs.keys import check_choice, check_count
from sc_metrics._inputs.measurements import as_expression, read_expression
from sc_metrics._runtime.tasks import Runner, open_runner
from sc_metrics.metrics.variance import N_COMPONENTS
from sc_metrics.scib._call import Call, open_call
from sc_metrics.scib._stored import PCA, has_expression

Covariate: TypeAlias = Groups | pd.DataFrame


def pcr_comparison(
    adata_pre: AnnData,
    adata_post: AnnData,
    covariate: str,
    embed: str | None = None,
    n_comps: int | None = N_COMPONENTS,
    linreg_method: str = "numpy",
    recompute_pca: bool = False,
    scale: bool = True,
    verbose: bool = False,
    n_threads: int = 1,
) -> float:
    """Return the share of a covariate's :func:`pcr` that an integration removed, from 0 to 1.

    ``embed`` applies to ``adata_post`` only. Without ``scale`` the result is the change itself, after less before.
    The other parameters are those of :func:`pcr`.
    """
    check_regression(n_comps, linreg_method)
    with open_call(adata_pre) as pre, open_call(adata_post) as post:
        before = explained(pre, _read_covariate(adata_pre, covariate), None, n_comps, recompute_pca)
        n_comps = n_comps if recompute_pca else n_compared(adata_post, embed, n_comps)
        after = explained(post, _read_covariate(adata_post, covariate), embed, n_comps, recompute_pca)
        post.cautions[:] = [message for message in post.cautions if message not in pre.cautions]
    return removed(before, after) if scale else after - before


def pcr(
    adata: AnnData,
    covariate: str,
    embed: str | None = None,
    n_comps: int | None = N_COMPONENTS,
    recompute_pca: bool = False,
    linreg_method: str = "sklearn",
    verbose: bool = False,
    n_threads: int = 1,
) -> float:
    """Return the share of the top principal components' variance that a covariate explains, from 0 to 1.

    Parameters
    ----------
    adata
        The data. It is never changed.
    covariate
        A column of ``obs``, read as :func:`pc_regression` reads it.
    embed
        A key of ``obsm``. By default scanpy's stored PCA, or ``X`` if there is none or ``recompute_pca`` is set.
    n_comps
        How many components are kept. All of a stored PCA count.
    linreg_method, verbose, n_threads
        No effect: scib's methods give the same number.
    """
    check_regression(n_comps, linreg_method)
    with open_call(adata) as call:
        return explained(call, _read_covariate(adata, covariate), embed, n_comps, recompute_pca)


def pc_regression(
    data: Any,
    covariate: Any,
    pca_var: Any = None,
    n_comps: int | None = N_COMPONENTS,
    svd_solver: str = "arpack",
    linreg_method: str = "sklearn",
    verbose: bool = False,
    n_threads: int = 1,
) -> float:
    """Return :func:`pcr` for a matrix of cells x features, or of components whose variances are ``pca_var``.

    ``covariate`` has a value per cell. Whole numbers are names of groups, as batches often are, unless they look like
    counts: over 100 different ones, over 5% of which occur once. Other numbers are quantities, and so is every numeric
    column of a table. ``svd_solver`` has no effect.
    """
    check_regression(n_comps, linreg_method)
    matrix, cautions = as_expression(data, "data"), list[str]()
    variances = None if pca_var is None else np.array(list(pca_var), float)
    if variances is not None and not (variances.shape == matrix.shape[1:] and (variances >= 0).all()):
        raise ValueError(f"pca_var must hold a variance for each of the {matrix.shape[1]} components.")
    with open_runner() as runner:
        share = _regress(matrix, _as_covariate(covariate, "covariate"), n_comps, runner, cautions, variances)
    warn_left_out(cautions)
    return share


def check_regression(n_comps: int | None, linreg_method: str) -> None:
    """Refuse the options that scib's regression would."""
    check_choice("linreg_method", linreg_method, ("numpy", "sklearn", "sequential"))
    if n_comps is not None:
        check_count("n_comps", n_comps)


def explained(
    call: Call, covariate: Covariate, embed: str | None, n_comps: int | None = N_COMPONENTS, recompute: bool = False
) -> float:
    """Return the share of variance that a covariate explains in an embedding, a stored PCA or `X`."""
    adata = call.adata
    if embed is not None:
        matrix = call.named(embed).points
    elif not recompute and PCA in adata.obsm and (_has_pca(adata) or not has_expression(adata)):
        # The variances in `uns` go stale when cells are dropped or the components corrected, so they are not read.
        matrix, n_comps = read_embedding(adata, PCA), None if _has_pca(adata) else n_comps
    else:
        matrix = read_expression(adata, "X")
    return _regress(matrix, covariate, n_comps, call.runner, call.cautions)


def n_compared(adata: AnnData, embed: str | None, n_comps: int | None = N_COMPONENTS) -> int | None:
    """Return how many components count after integration: all of a stored PCA, as before integration."""
    return None if embed == PCA and _has_pca(adata) else n_comps


def removed(before: float, after: float) -> float:
    """Return the share of an explained variance that is gone."""
    if np.isnan(share := variance_removed(before, after)):
        raise UndefinedMetricError("The covariate explains no variance before integration, so none can be removed.")
    return share


def _has_pca(adata: AnnData) -> bool:
    return PCA in adata.obsm and "pca" in adata.uns


def _read_covariate(adata: AnnData, key: str) -> Covariate:
    return _as_covariate(read_column(adata, key), key)


def _as_covariate(values: Any, key: str) -> Covariate:
    """Return groups, or a table of quantities."""
    if np.ndim(values) == 2:
        return pd.get_dummies(pd.DataFrame(values).infer_objects())
    column = pd.Series(values)
    return column.to_frame(key) if are_quantities(column) else as_groups(column, key)


def _regress(
    matrix: Matrix,
    covariate: Covariate,
    n_comps: int | None,
    runner: Runner,
    cautions: list[str],
    variances: np.ndarray | None = None,
) -> float:
    if isinstance(covariate, Groups):
        values, known = require_groups(covariate, "group", "covariate").codes, covariate.known
        cautions += [message for message in missing_cautions(covariate) if message not in cautions]
    else:
        values = covariate.to_numpy(float, na_value=np.nan)
        if not (known := np.isfinite(values).all(axis=1)).all():
            cautions.append(f"{np.count_nonzero(~known):,} cells have no value in the covariate, and are left out.")
    if len(values) != matrix.shape[0]:
        raise ValueError(f"The covariate has {len(values):,} values for {matrix.shape[0]:,} cells.")
    if not known.all():
        matrix, values = matrix[known], values[known]
    share = component_regression(
        matrix, values, runner, categorical=values.ndim == 1, n_components=n_comps, variances=variances
    )
    if np.isnan(share):
        raise UndefinedMetricError("All cells are the same, so there is no variance to explain.")
    return share
