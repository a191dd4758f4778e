import numpy as np
import pytest

from sc_metrics.simulate import Level, splat

SMALL = {"n_genes": 30, "batch_cells": [10, 10], "group_prob": [0.5, 0.5]}
SITE = Level(units=["A", "B"], fac_loc=0.1, fac_scale=0.1)

IMPOSSIBLE = {
    "n_genes": [0, 2.5, [3, 4], None],
    "batch_cells": [[], [10, 0], [10, 1.5], [[5, 5], [5, 5]], "many"],
    "batch_fac_loc": [np.nan, [0.1, 0.1, 0.1]],
    "batch_fac_scale": [-0.1],
    "group_prob": [[1.5, -0.5], [0, 0], [[1, 0], [0, 0]], [[1, 0]] * 3, [[1, 0], [1]]],
    "de_prob": [1.1, [0.1] * 3],
    "de_down_prob": [-1],
    "de_fac_loc": [np.inf, 1000],
    "de_fac_scale": [-1],
    "mean_shape": [0, 1e-9],
    "mean_rate": [-1],
    "out_prob": [2],
    "out_fac_loc": [np.nan],
    "out_fac_scale": [-1],
    "lib_loc": [30, 5000],
    "lib_scale": [-1],
    "bcv_common": [-0.1],
    "bcv_df": [0, np.nan],
    "dropout_type": ["gene", None],
    "dropout_mid": [[0, 1]],
    "dropout_shape": [np.inf],
    "rng": [-1, "seed", 0.5],
    "n_jobs": [0],
    "levels": [
        [SITE],
        {"batch": SITE},
        {"site": ["A", "B"]},
        {"site": {"units": ["A", "B"]}},
        {"site": SITE | {"units": ["A"]}},
        {"site": SITE | {"units": ["A", None]}},
        {"site": SITE | {"units": ["A", "B/C"]}},
        {"site": SITE | {"fac_scale": -1}},
        {"site": SITE | {"fac_loc": [1, 2, 3]}},
    ],
}


@pytest.mark.parametrize(("name", "value"), [(name, value) for name, values in IMPOSSIBLE.items() for value in values])
def test_an_impossible_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        splat(**SMALL | {name: value})


def test_a_normal_library_size_needs_a_positive_mean():
    with pytest.raises(ValueError, match="lib_loc"):
        splat(**SMALL, lib_norm=True, lib_loc=-5)


def test_group_probabilities_are_rescaled_with_a_warning_at_the_call():
    with pytest.warns(UserWarning, match="group_prob") as caught:
        adata = splat(**SMALL | {"group_prob": [0.1, 0.3]})
    assert caught[0].filename == __file__
    np.testing.assert_allclose(adata.uns["splat"]["group_prob"], [0.25, 0.75])
