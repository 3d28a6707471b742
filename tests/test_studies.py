"""Each study runs at a tiny size. Their findings are in docs/, and are not checked here."""

import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest

from rootward.simulate.switching import plant

STUDIES = Path(__file__).parents[1] / "studies"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a study as a command, and give its tables and the names of its figures."""

    def command(script, *args):
        out = tmp_path / "out"
        monkeypatch.setattr(sys, "argv", [script, *map(str, args), "--out", str(out)])
        runpy.run_path(str(STUDIES / script), run_name="__main__")
        tables = {path.stem: pd.read_csv(path) for path in out.glob("*.csv")}
        return tables, {path.stem for path in out.glob("*.png")}

    return command


def test_thesis_simulation(run):
    skipped = "modes", "dimension", "variance", "prior_rate", "prior_shape", "outliers"
    tables, figures = run("thesis_simulation.py", "--cases", 1, "--repeats", 1, "--skip", *skipped)
    assert set(tables["accuracy"]["factor"]) == {"sparsity", "outliers_in"}
    assert tables["published"].notna().all(axis=None)
    assert tables["example"]["exact"].eq(100).all()
    assert figures == {"thesis-accuracy"}


def test_thesis_plant_on_a_file(run, tmp_path):
    path = tmp_path / "record.csv"
    plant(3, 600, modes=2, lags=1).data.to_csv(path, index=False)
    options = "--cause", "x0", "--indicator", "x2", "--event", 200, 400, "--lags", 1
    tables, figures = run("thesis_plant.py", path, *options)
    graphs = tables["graphs"]
    assert len(graphs) == 18
    assert graphs.query("outliers == 'none'")["new"].eq(0).all()
    assert tables["weights"]["in the event"].ge(tables["weights"]["elsewhere"]).all()
    assert figures == {"thesis-graphs", "thesis-weights"}


def test_slides(run):
    tables, figures = run("slides.py", "--trials", 400, "--models", 1)
    assert len(tables["components"]) == 12
    assert tables["errors"].query("rule == 'calibrated'")["accuracy"].gt(90).all()
    assert figures == {"slides-errors", "slides-mixtures"}
