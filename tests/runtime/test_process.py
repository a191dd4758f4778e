"""The package inside other people's processes: forked, threaded, read-only, interrupted, and starting cold."""

import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numba.core.caching
import pytest
from threadpoolctl import threadpool_info

import sc_metrics
from sc_metrics._runtime.jit import kernel
from sc_metrics._runtime.tasks import Runner, stop_if_abandoned

from helpers import make_adata

HEAVY = {"numba", "scanpy", "pynndescent", "matplotlib", "distributed", "sklearn"}


def scores(n_jobs=None):
    result = sc_metrics.evaluate(make_adata(3000), "batch", "cell_type", "X_emb", resolutions=[0.5, 2], n_jobs=n_jobs)
    return result.scores.to_numpy().tolist()


def loaded_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    output = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True, env=environment)
    return set(output.stdout.split())


def test_the_number_of_threads_changes_no_bit():
    assert scores(1) == scores(2) == scores(5) == scores(-1)


def test_concurrent_calls_agree_and_restore_blas():
    expected, before = scores(), threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(scores, [2] * 4)) == [expected] * 4
    assert threadpool_info() == before


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_after_a_call_agrees():
    expected, context = scores(), multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(scores(2)), daemon=True)
    child.start()
    assert results.get(timeout=120) == expected
    child.join()


def test_kernels_compile_where_no_cache_folder_is_writable(monkeypatch):
    def refuse(locator):
        raise PermissionError

    def double(value):
        return 2 * value

    monkeypatch.setattr(numba.core.caching._CacheLocator, "ensure_cache_path", refuse)
    compiled = kernel(double)
    assert compiled(21) == 42
    assert compiled.stats.cache_path is None


def test_an_interrupt_stops_running_tasks_and_starts_no_more():
    started, running = [], threading.Event()

    def task(shared, item):
        started.append(item)
        if item == 0:
            running.wait()
            raise KeyboardInterrupt
        running.set()
        while True:
            stop_if_abandoned()

    with pytest.raises(KeyboardInterrupt):
        list(Runner(2).map(task, None, range(100), "stage"))
    assert len(started) <= 3


def test_progress_is_shown_on_request_and_never_in_a_log(adata, capsys, monkeypatch):
    monkeypatch.setattr("sc_metrics._runtime.progress._QUIET_SECONDS", 0)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    sc_metrics.evaluate(adata, "batch", "cell_type", "X_emb")
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    sc_metrics.evaluate(adata, "batch", "cell_type", "X_emb")
    assert "X_emb: neighbours" in capsys.readouterr().err


def test_importing_the_package_loads_no_heavy_library():
    assert not loaded_by("import sc_metrics") & {*HEAVY, "dask", "pandas"}


def test_bras_compiles_nothing():
    call = "import sc_metrics, helpers; sc_metrics.bras(helpers.make_adata(), 'batch', 'cell_type', 'X_emb')"
    assert not loaded_by(call) & HEAVY


@pytest.mark.slow
def test_kernels_give_the_same_bits_from_the_cache_and_the_same_values_on_a_plain_processor(tmp_path):
    script = (
        "import helpers, sc_metrics; adata = helpers.make_adata(3000, 70)\n"
        "for metric in sc_metrics.label_asw, sc_metrics.clisi: print(*metric(adata, 'cell_type', 'X_emb', per='cell'))"
    )

    def values(**settings):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "NUMBA_CACHE_DIR": str(tmp_path)}
        output = subprocess.check_output([sys.executable, "-c", script], env=environment | settings)
        return [float(value) for value in output.split()]

    fresh = values()
    assert values() == fresh
    # numba then compiles for the least of this family of processors: narrow registers, and on x86 no fused product.
    assert values(NUMBA_CPU_NAME="generic", NUMBA_ENABLE_AVX="0", NUMBA_BOUNDSCHECK="1") == pytest.approx(
        fresh, abs=1e-6
    )
