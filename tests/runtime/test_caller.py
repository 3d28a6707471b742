"""The program that calls us finds its process as it left it."""

import io
import runpy
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import matplotlib as mpl
import numba.core.caching
import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import rootward as rw
from rootward.runtime import cluster, compiled, progress
from rootward.runtime.parallel import parallel_map

example = runpy.run_path(str(Path(__file__).parents[1] / "results" / "examples.py"))["example"]


def test_threads_leave_warnings_blas_and_matplotlib_alone(tmp_path):
    times = pd.date_range("2024-03-14", periods=300, freq="min")
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), times, ["温度", "b"])
    frame.to_csv(tmp_path / "plant.csv", date_format="%d/%m/%Y %H:%M")

    def work(number):
        time.sleep(0.02 * (number % 3))
        rw.granger(tmp_path / "plant.csv", lags=1).report(tmp_path / f"{number}.html")

    def settings():
        # pandas and Matplotlib hide single kinds of warning, and not safely among threads.
        blanket = [rule for rule in warnings.filters if rule[1:4] == (None, Warning, None)]
        return blanket, dict(mpl.rcParams), [pool["num_threads"] for pool in threadpool_info()]

    work(0)
    with threadpool_limits(2):
        before = settings()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
        assert settings() == before


def test_kernels_run_with_no_folder_to_cache_them(monkeypatch):
    def refuse(_):
        raise PermissionError

    monkeypatch.setattr(numba.core.caching._CacheLocator, "ensure_cache_path", refuse)
    monkeypatch.setattr(compiled._FirstRunNotice, "when", "")
    assert compiled.kernel(lambda x: x + 1)(1) == 2
    assert "NUMBA_CACHE_DIR" in compiled._FirstRunNotice.when


@pytest.mark.parametrize("kind", ["diagnosis", "switching"])
def test_printing_to_a_windows_stream(monkeypatch, kind):
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", stream)
    print(example(kind), flush=True)
    assert ("›" if kind == "diagnosis" else "Strength") in stream.buffer.getvalue().decode("cp1252")
    assert b"\\u2" not in stream.buffer.getvalue()


def test_the_multiprocessing_back_end():
    with joblib.parallel_config(backend="multiprocessing"):
        assert list(parallel_map(lambda x: 2 * x, range(3), label="", n_jobs=2)) == [0, 2, 4]


def test_a_cluster_that_loses_every_worker_says_so(monkeypatch, capsys):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "PATIENCE", 1.0)
    local = distributed.LocalCluster(
        n_workers=1, processes=False, dashboard_address="127.0.0.1:0", host="tcp://127.0.0.1"
    )
    with local, distributed.Client(local), joblib.parallel_config(backend="dask"):
        outcomes = parallel_map(time.sleep, [0.2] * 40, label="", n_jobs=2)
        next(outcomes)
        local.scale(0)
        with pytest.raises(rw.DataError, match="lost every worker"):
            list(outcomes)
    assert "has no workers" in capsys.readouterr().err


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_a_name_as_text(monkeypatch, capsys, terminal):
    monkeypatch.setattr(progress, "QUIET_SECONDS", -1)
    monkeypatch.setattr(progress, "LOGGED_SECONDS", -1)
    monkeypatch.setattr(progress.Console, "is_terminal", terminal)
    monkeypatch.setenv("TERM", "xterm")
    with progress.stage("Reading \x1b]0;[/a]:cat:.csv") as advance:
        advance()
    assert "Reading  ]0;[/a]:cat:.csv" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("estimator", "option", "value"),
    [
        (rw.discover, "forbid", 5),
        (rw.discover, "exogenous", 2.5),
        (rw.discover, "exclude_rows", 5),
        (rw.granger, "lags", "two"),
        (rw.transfer_entropy, "n_jobs", "all"),
        (rw.read, "columns", [("x0", ["x1"])]),
        (rw.read, "header", "first"),
    ],
)
def test_an_option_of_the_wrong_kind_is_named(estimator, option, value):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2))).add_prefix("x")
    with pytest.raises(rw.DataError, match=option):
        estimator(frame, **{option: value})
