import numpy as np
import pytest
from scipy import sparse

import sc_metrics
from sc_metrics._core.components import label_connectivity, list_graph

import reference
from helpers import arrays, make_adata


def naive_shares(linked, labels):
    shares = []
    for label in np.unique(labels):
        reached = linked[labels == label][:, labels == label] + np.eye(np.sum(labels == label))
        for _ in range(8):
            reached = (reached @ reached > 0).astype(float)
        shares.append((reached * reached.T).mean(axis=1).max())
    return shares


@pytest.fixture
def linked_adata():
    adata = make_adata(300, batch_shift=1.5)
    indices, linked = reference.neighbors(adata.obsm["X_emb"], 3)[0], np.zeros((300, 300))
    np.put_along_axis(linked, indices, 1, axis=1)
    return adata, indices, linked


def test_each_label_scores_its_largest_piece(linked_adata):
    adata, _, linked = linked_adata
    expected = naive_shares(linked + linked.T, arrays(adata)[2])
    assert min(expected) < 0.9
    found = sc_metrics.graph_connectivity(adata, "cell_type", "X_emb", n_neighbors=4, per="label")
    np.testing.assert_allclose(found, expected)
    adata.obsp["graph"] = sparse.csr_matrix(linked + linked.T)
    assert sc_metrics.graph_connectivity(adata, "cell_type", "graph") == pytest.approx(np.mean(expected))


def test_cells_of_a_directed_graph_must_reach_each_other(linked_adata):
    adata, indices, linked = linked_adata
    padded = np.pad(indices, [(0, 0), (0, 2)], constant_values=-1)
    found = label_connectivity(list_graph(padded), adata.obs["cell_type"].cat.codes.to_numpy())
    np.testing.assert_allclose(found, naive_shares(linked, arrays(adata)[2]))
