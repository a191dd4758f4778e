import os
from pathlib import Path

import anndata
import pytest

from sc_metrics._runtime.tasks import open_runner

from helpers import make_adata


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("SC_METRICS_REFERENCE_DATA")
    if not folder:
        pytest.skip("SC_METRICS_REFERENCE_DATA does not name a folder of reference data")
    return Path(folder)


@pytest.fixture(scope="session")
def bone_marrow(reference_data):
    return anndata.read_h5ad(reference_data / "bone_marrow.h5ad")


@pytest.fixture
def adata():
    return make_adata()


@pytest.fixture
def runner():
    with open_runner(2) as runner:
        yield runner
