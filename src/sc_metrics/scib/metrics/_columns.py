"""Comparing two ways of grouping the same cells."""

import numpy as np
from anndata import AnnData
from scipy import sparse

from sc_metrics._core.agreement import contingency
from sc_metrics._inputs.errors import UndefinedMetricError, warn_left_out
from sc_metrics._inputs.groups import Groups, missing_cautions, read_groups
from sc_metrics.scib.utils import check_adata


def cross(labels: Groups, clusters: np.ndarray) -> sparse.coo_array:
    """Count the cells of each label in each cluster, without those that lack either."""
    known = labels.known & (clusters >= 0)
    if not known.any():
        raise UndefinedMetricError(f"No cell has both a cluster and a value in {labels.key!r}.")
    table = contingency(labels.codes[known], clusters[known])
    table.resize(len(labels.names), table.shape[1])
    return table


def cross_columns(adata: AnnData, first_key: str, second_key: str) -> sparse.coo_array:
    """Cross two columns of `obs`. Either may be the clustering, which is allowed a single cluster."""
    check_adata(adata)
    first, second = read_groups(adata, first_key), read_groups(adata, second_key)
    if len(first.names) == len(second.names) == 1:
        raise UndefinedMetricError(f"{first_key!r} and {second_key!r} have one value each; there is nothing to match.")
    warn_left_out(missing_cautions(first, second))
    return cross(first, second.codes)
