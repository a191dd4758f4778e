"""scib's overlap of highly variable genes."""

import numpy as np
from anndata import AnnData

from sc_metrics._core.genes import batch_dispersions, variable_gene_overlap
from sc_metrics._inputs.errors import UndefinedMetricError
from sc_metrics._inputs.groups import read_groups
from sc_metrics._inputs.keys import check_count, check_key
from sc_metrics._inputs.measurements import read_expression
from sc_metrics.metrics._score import name_list
from sc_metrics.metrics.expression import OVERLAP_GENES
from sc_metrics.scib._call import Call, also_named, open_call
from sc_metrics.scib._stored import select_genes
from sc_metrics.scib.utils import check_adata


@also_named(batch="batch_key")
def hvg_overlap(
    adata_pre: AnnData, adata_post: AnnData, batch_key: str, n_hvg: int = OVERLAP_GENES, verbose: bool = False
) -> float:
    """Return :func:`sc_metrics.hvg_overlap` of the two ``X``, among the genes of ``adata_post``, from 0 to 1.

    ``n_hvg`` genes count as highly variable in a batch, but at most half of those that it expresses.
    """
    check_adata(adata_pre)
    check_count("n_hvg", n_hvg)
    with open_call(adata_post, batch_key=batch_key) as call:
        return mean_overlap(adata_pre, call, n_hvg)


def mean_overlap(pre: AnnData, post: Call, n_genes: int = OVERLAP_GENES) -> float:
    """Return the mean over batches, which are matched by name."""
    batches, corrected = post.batches(), read_expression(post.adata, "X")
    original = read_groups(pre, batches.key)
    for name in batches.names.difference(original.names):
        check_key(str(name), original.names, f"{batches.key!r} before integration")
    rows = original.names.get_indexer(batches.names)
    before, expressed = batch_dispersions(select_genes(pre, post.adata.var_names), original.codes, post.runner)
    after, _ = batch_dispersions(corrected, batches.codes, post.runner)
    overlaps = variable_gene_overlap(before[rows], expressed[rows], after, n_genes)
    if (undefined := np.isnan(overlaps)).all():
        raise UndefinedMetricError("No batch has genes that vary both before and after integration.")
    if undefined.any():
        post.cautions.append(f"HVG overlap leaves out batches without variable genes: {name_list(batches, undefined)}.")
    return float(np.nanmean(overlaps))
