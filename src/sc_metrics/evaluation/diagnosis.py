"""Which cells are badly mixed, and which batches lie together."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """Where one embedding still has batch effects.

    Attributes
    ----------
    embed
        The embedding.
    groups
        A row for each ``label`` and ``batch`` that has cells, worst first, with its ``n_cells``, its ``mixing`` (the
        mean BRAS of its cells), its ``ceiling`` (the same with batches permuted within the label), the ``shortfall``
        between the two, and the ``severity`` by which the rows are sorted: the shortfall, discounted for small
        groups. The last four are NaN for a single cell, and where the label has no other batch.
    distances
        Batches x batches: how far apart their cells of the same label lie, in units of the labels' radii. It is NaN
        for two batches that share no label.
    tree
        The average-linkage tree of ``distances``, as a SciPy linkage matrix over its rows.
    nesting
        Sets of batches that lie much closer to each other than to the rest, as samples from one site do. It holds
        every batch once, or is empty if the batches fall into no such sets.
    notes
        The findings in plain sentences, and what was left out.
    """

    embed: str
    groups: pd.DataFrame
    distances: pd.DataFrame
    tree: np.ndarray
    nesting: list[list]
    notes: list[str]
