"""What can only be seen from outside the process: imports, signals, pipes and a cluster."""

import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from rootward.simulate.switching import plant

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")
DISCOVER = "discover modes.csv --json"


def test_help_loads_no_numerical_library(launch):
    out, imports = launch("--help", "-X", "importtime").communicate()
    assert "diagnose" in out
    assert "typer" in imports
    assert "numpy" not in imports


@posix
def test_ctrl_c_stops_a_long_run_and_leaves_nothing(launch):
    values = np.random.default_rng(0).standard_normal((4000, 12))
    np.savetxt("long.csv", values, delimiter=",", header=",".join("abcdefghijkl"), comments="")
    process = launch("discover long.csv --method transfer-entropy --out out")
    process.stderr.readline()  # the first sign of progress
    process.send_signal(signal.SIGINT)
    out, err = process.communicate(timeout=30)
    assert (process.returncode, out) == (130, "")
    assert "Traceback" not in err
    assert not Path("out").exists()


@posix
def test_sigterm_leaves_no_scratch_file(launch, monkeypatch):
    (scratch := Path("scratch").absolute()).mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    process = launch("inspect -")
    while not list(scratch.glob("*/stream")):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
    process.terminate()
    assert (process.wait(timeout=30), list(scratch.iterdir())) == (143, [])


def test_standard_input_and_a_narrow_output_encoding(launch, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    text = Path("plant.csv").read_text("utf-8")
    out, _ = launch("inspect -").communicate(text)
    assert "4 variables by 600 rows" in out
    assert "\\xb0C" in out


@posix
def test_a_closed_pipe_still_leaves_the_files(launch):
    process = launch("discover plant.csv --method pairwise --out out")
    process.stdout.close()
    assert "Traceback" not in process.stderr.read()
    assert Path("out/report.html").exists()


@posix
def test_a_cluster_gives_the_same_result_though_a_worker_is_killed(launch, rootward):
    distributed = pytest.importorskip("distributed")
    plant(6, 2000).data.to_csv("modes.csv", index=False)
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        pids = client.run(os.getpid)
        process = launch(f"{DISCOVER} --scheduler {cluster.scheduler_address}")
        while not (busy := [at for at, tasks in client.processing().items() if tasks]):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        os.kill(pids[busy[0]], signal.SIGKILL)
        assert process.communicate(timeout=300)[0] == rootward(f"{DISCOVER} --n-jobs 1").out

        shared = rootward(
            f"discover plant.csv --json --method mixture --scheduler {cluster.scheduler_address}"
        )
        assert "ran here" not in shared.err
        local = rootward(f"discover plant.csv --method var --scheduler {cluster.scheduler_address}")
        assert "ran here" in local.err
    assert shared.out == rootward("discover plant.csv --json --method mixture --n-jobs 1").out
