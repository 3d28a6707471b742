"""What drives a tag, and what a step does, against closed forms."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from typer.testing import CliRunner

import rootward as rw
from rootward.cli.commands import app

ROWS = 8000


def lag(drive, memory, delay=0, gain=1.0):
    return lfilter([0] * delay + [gain], [1, -memory], drive)


@pytest.fixture(scope="module")
def result():
    """feed -> level after 40 rows -> flow; other apart."""
    noise = np.random.default_rng(0).normal(size=(4, ROWS))
    feed = lag(noise[0], 0.7)
    level = lag(noise[1], 0.8) + lag(feed, 0.8, 40, 0.4)
    flow = lag(noise[2], 0.5) + lag(level, 0.5, 1, -0.3)
    frame = pd.DataFrame({"feed": 10 * feed, "level": level, "flow": 100 * flow, "other": noise[3]})
    return rw.discover(frame.set_axis(pd.date_range("2026", periods=ROWS, freq="min")))


def test_a_step_runs_down_the_chain_in_the_users_units(result):
    found = result.effect("feed", "flow", change=5)
    true = 100 * lag(lag(np.full(len(found), 0.5), 0.8, 40, 0.4), 0.5, 1, -0.3)
    np.testing.assert_allclose(found["response"], true, atol=0.1 * 60)
    assert found["low"].iloc[-1] < -60 < found["high"].iloc[-1] < -50
    assert found.attrs["dead_time"] == 41
    assert not found["response"][:41].any()


def test_with_no_path_the_effect_is_nothing_within_what_the_record_allows(result):
    settled = result.effect("other", "level").iloc[-1]
    assert settled["response"] == 0
    assert -0.3 < settled["low"] < -0.02
    assert 0.02 < settled["high"] < 0.3


def test_shares_of_variance_are_those_of_the_impulse_responses(result):
    impulse = np.eye(1, 600)[0]
    through = lambda drive: lag(drive, 0.5, 1, -0.3)  # noqa: E731
    parts = {
        "feed": through(lag(lag(impulse, 0.7), 0.8, 40, 0.4)),
        "level": through(lag(impulse, 0.8)),
        "unexplained": lag(impulse, 0.5),
    }
    true = pd.Series({origin: part @ part for origin, part in parts.items()})
    found = result.drivers("flow").set_index("origin")
    assert found["share"].sum() == pytest.approx(1)
    np.testing.assert_allclose(found["share"][true.index], true / true.sum(), atol=0.04)
    assert found["delay"][["feed", "level"]].tolist() == [41, 1]


def test_an_integrator_has_no_settled_value():
    noise = np.random.default_rng(0).normal(size=(2, 3000))
    frame = pd.DataFrame({"inflow": noise[0], "level": lag(noise[1], 1) + lag(noise[0], 1, 1)})
    with pytest.raises(rw.DataError, match="does not settle"):
        rw.discover(frame).effect("inflow", "level")


def test_a_source_that_only_follows_another_gives_no_number():
    noise = np.random.default_rng(0).normal(size=(2, 3000))
    reading = lag(noise[0], 0.8)
    frame = pd.DataFrame({"pv": reading, "op": lag(reading, 0.5, 1), "next": lag(noise[1], 0.6)})
    with pytest.raises(rw.DataError, match="never moved by itself"):
        rw.discover(frame).effect("op", "next")


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (("fed", "flow"), "Did you mean 'feed'"),
        (("flow", "flow"), "two different"),
        (("feed", "flow", "5"), "Give a number"),
        (("feed", "flow", 1, 7), "no mode 7"),
    ],
)
def test_a_bad_question_gets_its_remedy(result, question, message):
    with pytest.raises(rw.DataError, match=message):
        result.effect(*question)


def test_the_commands_answer_from_a_saved_result(result, tmp_path):
    result.save(saved := str(tmp_path / "unit.rootward"))
    run, picture = CliRunner().invoke, tmp_path / "step.png"
    words = run(app, ["effect", saved, "feed", "level", "--out", str(picture)]).stdout
    assert "starts after 40 min" in words
    assert picture.read_bytes().startswith(b"\x89PNG")
    steps = json.loads(run(app, ["effect", saved, "feed", "level", "--json"]).stdout)["response"]
    assert steps[-1]["response"] == result.effect("feed", "level")["response"].iloc[-1]
    assert "feed, 40 min earlier" in run(app, ["drivers", saved, "level"]).stdout


def wide(rows=3000, size=200):
    y = lfilter([1], [1, -0.6], np.random.default_rng(0).normal(size=(rows, size)), axis=0)
    y[:, 50] += lag(y[:, 120], 0.6, 25, 0.5)
    y[:, 7] += lag(y[:, 50], 0.6, 90, 0.5) + lag(y[:, 180], 0.6, 2, 0.5)
    y[:, 9] += lag(y[:, 7], 0.6, 1, 0.5)
    return y


def test_a_target_narrows_a_wide_record_to_what_lies_upstream():
    found = rw.discover(wide(), target="x7", forbid=[("x3", "x4")])
    links = found.significant_links()[["source", "target", "delay"]].to_numpy().tolist()
    assert sorted(links) == [["x120", "x50", 25], ["x180", "x7", 2], ["x50", "x7", 90]]
    assert "Of 200 variables" in " ".join(found.notes)


def test_a_diagnosis_is_narrowed_in_the_same_way():
    y = wide()
    push = lag(6.0 * (np.arange(3000) >= 2700), 0.6)
    y[:, 180] += push
    y[:, 7] += lag(push, 0.6, 2, 0.5)
    found = rw.diagnose(y, event=(2700, 3000), target="x7")
    assert found.causes[0] == "x180"
    assert len(found.variables) < 61
