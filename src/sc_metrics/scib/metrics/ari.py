"""scib's adjusted Rand index."""

from anndata import AnnData

from sc_metrics._core.agreement import adjusted_rand
from sc_metrics.scib._call import also_named
from sc_metrics.scib.metrics._columns import cross_columns


@also_named(group1="cluster_key", group2="label_key")
def ari(adata: AnnData, cluster_key: str, label_key: str, implementation: str | None = None) -> float:
    """Return the adjusted Rand index of two columns of ``obs``: 1 if they match, and about 0 by chance.

    scib's two choices of ``implementation`` give the same number, so it has no effect.
    """
    return adjusted_rand(cross_columns(adata, cluster_key, label_key))
