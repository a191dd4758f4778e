import numpy as np
import pandas as pd
import pytest

from sc_metrics import scib, scib_metrics
from sc_metrics._inputs.groups import are_quantities, encode_groups


def test_counts_and_fractions_are_quantities_and_numbered_batches_are_not():
    rng = np.random.default_rng(0)
    assert are_quantities(pd.Series(rng.lognormal(7, 0.4, 100_000).astype(int)))
    assert are_quantities(pd.Series(rng.integers(3, size=100) / 2))
    assert not are_quantities(pd.Series([*rng.integers(500, size=5000), 999]))
    assert not are_quantities(pd.Series(["a", "b", None]))


def test_both_faces_take_hundreds_of_numbered_batches_for_batches():
    rng = np.random.default_rng(0)
    batches = np.append(np.arange(2999) % 300, 999)
    after = rng.normal(size=(3000, 5))
    before = after + rng.normal(size=(1000, 5))[batches]

    def explained(points):
        return pd.DataFrame(points).groupby(batches).transform("mean").var().sum() / points.var(axis=0, ddof=1).sum()

    assert scib.me.pc_regression(before, batches) == pytest.approx(explained(before))
    assert scib_metrics.pcr_comparison(before, after, batches) == pytest.approx(
        1 - explained(after) / explained(before)
    )


def test_equal_names_are_one_group_whether_or_not_they_are_one_object():
    shared = np.array(["b 1", "a 2", None, np.nan, "nan"], object)[np.arange(20) % 5]
    apart = np.array([f"{letter} {number}" for letter, number in ["b1", "a2", "c3"] * 2], object)
    groups = encode_groups(np.concatenate([shared, apart])[::-1], "batch")
    assert groups.names.tolist() == ["a 2", "b 1", "c 3"]
    assert groups.codes[::-1].tolist() == [1, 0, -1, -1, -1] * 4 + [1, 0, 2] * 2
