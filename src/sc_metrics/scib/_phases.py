"""The marker genes of the cell cycle, and scanpy's scores from them."""

import threading
from collections.abc import Iterable, Iterator
from importlib.resources import files

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from sc_metrics._inputs.errors import UndefinedMetricError
from sc_metrics._inputs.keys import check_choice
from sc_metrics._inputs.measurements import as_expression, read_expression
from sc_metrics.scib._stored import for_scanpy

_ORGANISMS = {
    "mouse": "mus_musculus",
    "human": "homo_sapiens",
    "zebrafish": "danio_rerio",
    "c_elegans": "caenorhabditis_elegans",
}

# scanpy draws its control genes from NumPy's global generator, which threads would share.
_scoring = threading.Lock()


def cell_cycle_genes(organism: str) -> pd.DataFrame:
    """Return an organism's marker genes."""
    name = organism.lower().replace(" ", "_")
    check_choice("organism", name, [*_ORGANISMS, *_ORGANISMS.values()])
    with (files(__package__) / "cell_cycle_genes.csv").open() as file:
        genes = pd.read_csv(file, index_col="organism")
    return genes.loc[_ORGANISMS.get(name, name)].reset_index(drop=True)


def phase_scores(adata: AnnData, organism: str, groups: Iterable[np.ndarray | slice]) -> Iterator[pd.DataFrame]:
    """Yield the scores and phases of each group of cells, scored apart. Like scanpy, it reads `raw` if there is one."""
    import scanpy

    expression = read_expression(adata, "X") if adata.raw is None else as_expression(adata.raw.X, "raw.X")
    genes = pd.DataFrame(index=make_index_unique((adata if adata.raw is None else adata.raw).var_names))
    markers = cell_cycle_genes(organism)
    s_genes, g2m_genes = (_present(markers, phase, adata.var_names, organism) for phase in ("S", "G2/M"))
    for cells in groups:
        stand_in = AnnData(for_scanpy(expression[cells]), var=genes)
        with _scoring:
            scanpy.tl.score_genes_cell_cycle(stand_in, s_genes=s_genes, g2m_genes=g2m_genes)
        yield stand_in.obs


def _present(markers: pd.DataFrame, phase: str, var_names: pd.Index, organism: str) -> list[str]:
    """Return a phase's genes that the data have, by symbol or by identifier, whichever finds more."""
    columns = (markers.loc[markers["phase"] == phase, column] for column in ("gene_name", "gene_id"))
    found = max((names[names.isin(var_names)].tolist() for names in columns), key=len)
    if not found:
        raise UndefinedMetricError(
            f"No {phase}-phase gene of organism={organism!r} is in var_names, which start {list(var_names[:3])}."
        )
    return found
