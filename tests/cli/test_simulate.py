import shlex

import anndata
import numpy as np
import pytest

import sc_metrics
from sc_metrics.cli import main
from sc_metrics.simulate import SCENARIOS, scenario


def test_the_file_holds_the_scenario_and_the_printed_command_scores_it(tmp_path, capsys):
    path = tmp_path / "mild effect.h5ad"
    assert main(["simulate", "mild", "--seed", "3", "--out", str(path)]) == 0
    stored, expected = anndata.read_h5ad(path), scenario("mild", 3)
    np.testing.assert_array_equal(stored.X, expected.X)
    np.testing.assert_array_equal(stored.obs, expected.obs)
    assert stored.uns["scenario"] == {"name": "mild", "rng": 3}
    assert list(tmp_path.iterdir()) == [path]

    _, *advice = shlex.split(capsys.readouterr().out.splitlines()[-1])
    assert main([*advice, "--metric", "bras"]) == 0
    assert f"{sc_metrics.bras(expected, 'batch', 'cell_type', 'X_pca'):.3f}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "file", "cause"),
    [("severe", "a.h5ad", "'severe'"), ("mild", "a.csv", "end in .h5ad"), ("mild", "absent/a.h5ad", "does not exist")],
)
def test_bad_arguments_are_explained_and_nothing_is_written(name, file, cause, tmp_path, capsys):
    assert main(["simulate", name, "--out", str(tmp_path / file)]) == 2
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(adata, draft):
        draft.write_text("half")
        raise OSError("No space left on device")

    monkeypatch.setattr(anndata.AnnData, "write_h5ad", fill_the_disk)
    path = tmp_path / "a.h5ad"
    path.write_text("old")
    assert main(["simulate", "none", "--out", str(path)]) == 2
    assert {file: file.read_text() for file in tmp_path.iterdir()} == {path: "old"}


def test_the_help_names_every_scenario(capsys):
    with pytest.raises(SystemExit):
        main(["simulate", "--help"])
    assert set(SCENARIOS) <= set(capsys.readouterr().out.replace(",", "").split())
