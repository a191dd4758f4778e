import shlex
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from sc_metrics.cli import main

from helpers import make_adata


@pytest.fixture
def data(tmp_path, monkeypatch):
    """The contents of data.h5ad in the working folder: X_emb has batch effects, and X_mixed has none."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    adata = make_adata(300)
    adata.obsm["X_mixed"] = make_adata(300, batch_shift=0).obsm["X_emb"]
    adata.obsm["X_nan"] = np.full((300, 2), np.nan)
    adata.write_h5ad("data.h5ad")
    return adata


@pytest.fixture
def shell(data, capsys):
    """Run a command line, in which KEYS stands for the options that name the batches and the labels."""

    def run(line):
        try:
            status = main(shlex.split(line.replace("KEYS", "--batch batch --label cell_type")))
        except SystemExit as stop:
            status = stop.code
        return SimpleNamespace(status=status, **capsys.readouterr()._asdict())

    return run


@pytest.fixture
def refusal(shell):
    """Return the one message for bad input, having checked that no file was made or changed."""

    def files():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    def run(line):
        before, result = files(), shell(line)
        assert (result.status, result.out, files()) == (2, "", before)
        (message,) = result.err.splitlines()
        assert message.startswith("sc-metrics: error: ")
        return message

    return run
