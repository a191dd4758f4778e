import numpy as np
import pytest
from scipy import stats

from sc_metrics.network import stochastic_block_model


@pytest.mark.parametrize("sizes", [[80, 80, 80], [12, 216, 12]])
@pytest.mark.parametrize(("p_within", "p_between"), [(0.3, 0.1), (1, 1)])
def test_links_and_weights_follow_the_model(sizes, p_within, p_between):
    adjacency, blocks = stochastic_block_model(
        sizes, p_within, p_between, weights_within=(0.5, 1), weights_between=(0.3, 0.5)
    )
    weights = adjacency.toarray()
    np.testing.assert_array_equal(weights, weights.T)
    assert not weights.diagonal().any()
    assert np.bincount(blocks).tolist() == sizes
    rows, columns = np.triu_indices(240, 1)
    for first, second in zip(*np.triu_indices(3), strict=True):
        pairs = weights[rows, columns][(blocks[rows] == first) & (blocks[columns] == second)]
        probability, low, high = (p_within, 0.5, 1) if first == second else (p_between, 0.3, 0.5)
        links = pairs[pairs > 0]
        assert stats.binomtest(len(links), len(pairs), probability).pvalue > 1e-3
        assert stats.kstest(links, stats.uniform(low, high - low).cdf).pvalue > 1e-3
        assert low <= links.min() <= links.max() <= high


def test_without_weights_every_link_is_one():
    assert set(stochastic_block_model([30, 1, 30], 0.5, 0.1)[0].data) == {1}


def test_the_seed_decides_the_network():
    first, again, other = (stochastic_block_model([20, 20], 0.5, 0.1, rng=seed)[0].toarray() for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_a_large_sparse_network_needs_no_table_of_pairs():
    adjacency, _ = stochastic_block_model([100_000, 100_000], 2e-5, 1e-6)
    assert adjacency.nnz == pytest.approx(200_000 * 2.1, rel=0.01)


@pytest.mark.parametrize(
    "arguments",
    [
        {"sizes": 240},
        {"sizes": []},
        {"sizes": [0.9, 0.1]},
        {"sizes": [5, 0]},
        {"p_within": 1.5},
        {"p_between": np.nan},
        {"weights_within": (1, 0.5)},
        {"weights_between": (0, 2)},
        {"weights_between": 0.5},
    ],
)
def test_a_bad_argument_is_named(arguments):
    with pytest.raises(ValueError, match=f"^{next(iter(arguments))} must"):
        stochastic_block_model(**{"sizes": [5, 5]} | arguments)
