"""The examples in the README, the manual and the notebooks run, and the manual names everything public."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

import matplotlib.pyplot as plt
import nbclient
import nbformat
import pandas as pd
import pytest

import sc_metrics
from sc_metrics.evaluation.table import DEFAULT_METRICS, METRICS

from helpers import make_adata

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("docs/metrics/*.md"))]


def examples(page):
    return re.findall(r"^```(python|bash)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def write_the_readers_files():
    """Write the files that examples take the reader to have."""
    adata = make_adata(batch_shift=0.05)
    adata.obsm["X_harmony"] = adata.obsm["X_scvi"] = adata.obsm["X_emb"]
    adata.obsm["X_pca"] = make_adata().obsm["X_emb"]
    adata.write_h5ad("atlas.h5ad")
    adata.obs.to_csv("cells.csv")
    pd.DataFrame(adata.obsm["X_emb"], index=adata.obs_names).to_csv("harmony.csv")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")  # scanpy's and anndata's notices differ from version to version
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.stem)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    plt.switch_backend("agg")
    write_the_readers_files()
    namespace = {}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        else:
            done = subprocess.run(["bash", "-ec", code], capture_output=True, text=True)
            assert done.returncode == 0, code + done.stdout + done.stderr
    plt.close("all")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_are_stored_with_outputs_and_run(path, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # scikit-learn's threads spin, and crawl when the cores are shared
    notebook = nbformat.read(path, as_version=4)
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
    nbclient.execute(notebook, cwd=tmp_path, timeout=600, kernel_name="python3")


@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
def test_the_guide_agrees_with_the_table_of_metrics(metric):
    guide = (ROOT / "docs/metrics.md").read_text(encoding="utf-8")
    section = guide.split("## Bio-conservation")[metric.family == "bio_conservation"]
    bold, low, high = re.search(rf"\| (\**)\[`{metric.name}`\].*? \| (\S+) to (\S+) \|", section).groups()
    assert (float(low), float(high)) == metric.range
    assert bool(bold) == (metric.name in DEFAULT_METRICS)


def test_the_api_reference_lists_every_public_name():
    listed = set(re.split(r"[\s`]+", (ROOT / "docs/api.md").read_text(encoding="utf-8")))
    modules = ["pl", "simulate", "network"]
    names = {f"{module}.{name}" for module in modules for name in getattr(sc_metrics, module).__all__}
    names |= set(sc_metrics.__all__) - {*modules, "scib", "scib_metrics", "__version__"}
    assert not names - listed
