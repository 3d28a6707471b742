import sys
from pathlib import Path
from subprocess import PIPE, Popen
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from rootward import cli


@pytest.fixture
def export(tmp_path, monkeypatch):
    """plant.csv in the working folder: duty raises temp, which lowers flow. Duty steps at 400."""
    monkeypatch.chdir(tmp_path)
    duty, temp, flow = np.random.default_rng(0).standard_normal((3, 600))
    duty[400:] += 5
    temp[1:] += 0.9 * duty[:-1]
    flow[2:] -= 0.7 * temp[:-2]
    columns = {"duty": duty, "temp": temp, "flow": flow, "spare": 1.0}
    frame = pd.DataFrame(columns, pd.date_range("2024-05-01", periods=600, freq="min", name="time"))
    rows = frame.round(4).to_csv(header=False, lineterminator="\n")
    Path("plant.csv").write_text(f"time,duty,temp,flow,spare\n,MW,°C,t/h,\n{rows}", "utf-8")
    return frame.round(4)


@pytest.fixture
def rootward(export, capsys):
    """Runs a command line in this process."""

    def run(line, *more):
        with pytest.raises(SystemExit) as stop:
            cli.run([*line.split(), *more])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code or 0, out=out, err=err)

    return run


@pytest.fixture
def launch(export):
    """Starts a command line in a process of its own."""
    started = []

    def start(line, *python_options):
        command = [sys.executable, *python_options, "-m", "rootward", *line.split()]
        started.append(Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
