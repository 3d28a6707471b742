from dataclasses import replace

import pandas as pd
import pytest

from rootward.results.finding import Finding
from rootward.text.quantities import moment
from rootward.views import summary, wording

PLANT = Finding(
    method="switching",
    variables=(),
    notes=(),
    settings={},
    units={"duty": "MW", "top": "°C"},
    interval=60,
)
LINK = {"source": "duty", "target": "top", "sign": -1, "delay": 3, "gain": -0.421}


@pytest.mark.parametrize(
    ("finding", "link", "words"),
    [
        (PLANT, LINK, "duty lowers top after 3 min, by 0.42 °C per MW"),
        (replace(PLANT, units={}, interval=None), LINK, "duty lowers top after 3 rows"),
        (PLANT, LINK | {"gain_low": -2, "gain_high": 1}, "duty drives top after 3 min"),
        (PLANT, LINK | {"delay": 0, "gain": float("nan")}, "duty lowers top within the same row"),
        (
            replace(PLANT, units={}, descriptions={"top": "Top temperature"}),
            LINK | {"curved": True},
            "duty lowers top (Top temperature) after 3 min, along a curve",
        ),
        (PLANT, {"source": 0, "target": 1}, "0 drives 1"),
    ],
)
def test_a_link_in_words(finding, link, words):
    assert wording.link_in_words(finding, link) == words


@pytest.mark.parametrize(
    ("label", "words"),
    [
        (pd.Timestamp("2024-01-02"), "2024-01-02 00:00"),
        (pd.Timestamp("2024-01-02 03:04:10", tz="Asia/Tokyo"), "2024-01-02 03:04:10"),
        (pd.Timestamp("2024-01-02 03:04:00.25"), "2024-01-02 03:04:00.250"),
        (("run 1", 0.1 + 0.2), "run 1, 0.3"),
    ],
)
def test_a_moment_has_no_more_digits_than_it_needs(label, words):
    assert moment(label) == words


def test_long_names_keep_both_ends():
    assert wording.shortened("Plant.Area51.Column.TI4711.PV", 13) == "Plant.…711.PV"
    assert wording.shortened("FT305", 13) == "FT305"


def test_long_names_that_differ_in_the_middle_stay_different():
    names = [f"Site.North.Column.{tag}.Controller.Output" for tag in ("TIC41", "TIC42")]
    assert wording.labels_of(names, 24) == ["…TIC41…", "…TIC42…"]
    assert wording.labels_of(["a.x", "a.y"], 24) == ["a.x", "a.y"]
    others = [*names, "FT305", "x" * 40 + "1" + "x" * 40, "x" * 40 + "2" + "x" * 40, "a\n", "a\t"]
    labels = wording.labels_of(others, 24)
    assert len(set(labels)) == len(others)
    assert "TIC42" in labels[1]
    assert max(map(len, labels)) <= 24


def test_the_finding_names_the_driver_and_the_modes(example, names):
    told = summary.sentences(example("switching"))
    assert told[0].startswith(f"{names[0]} has the most influence")
    assert f"{names[0]} raises {names[1]} after 1 min" in told[2]
    assert "2 operating modes" in told[-1]


def test_no_link_is_claimed_where_there_is_none_or_no_test(example):
    assert summary.sentences(example("no-links"))[0] == "No link was found."
    assert "No test was made" in summary.sentences(example("transfer-entropy"))[1]
    assert "between rest and task" in summary.sentences(example("comparison"))[0]


def test_repr_is_short_and_leads_with_the_finding(example, kind):
    lines = repr(result := example(kind)).splitlines()
    assert lines[0].startswith(type(result).__name__)
    assert lines[1][:40] == summary.sentences(result)[0][:40]
    assert len(lines) < 60


def test_control_characters_do_not_reach_the_terminal(example):
    assert "\x1b" not in repr(replace(example("granger"), notes=("tag \x1b[2J",)))
