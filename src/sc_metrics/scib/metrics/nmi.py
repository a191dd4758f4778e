"""scib's normalised mutual information."""

from anndata import AnnData

from sc_metrics._core.agreement import MEANS, normalized_mutual_information
from sc_metrics._inputs.keys import check_choice
from sc_metrics.scib._call import also_named
from sc_metrics.scib.metrics._columns import cross_columns


@also_named(group1="cluster_key", group2="label_key", method="implementation")
def nmi(
    adata: AnnData, cluster_key: str, label_key: str, implementation: str = "arithmetic", nmi_dir: str | None = None
) -> float:
    """Return the normalised mutual information of two columns of ``obs``, from 0 to 1 (they match).

    ``implementation`` is the mean of the two entropies that it is divided by: ``"arithmetic"``, ``"geometric"``,
    ``"min"`` or ``"max"``. The outside programs that scib finds in ``nmi_dir`` are not supported.
    """
    check_choice("implementation", implementation, MEANS)
    return normalized_mutual_information(cross_columns(adata, cluster_key, label_key), implementation)
