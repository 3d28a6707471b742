"""Times that lack a year or a unit, or that are spelt in days."""

import numpy as np
import pandas as pd
import pytest
import scipy.io
from numpy.testing import assert_array_equal

import rootward as rw


def readings(rows):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 2)), columns=["a", "b"])


def hourly(start, days):
    return pd.date_range(start, periods=24 * days, freq="h")


SPELLINGS = {
    "day": lambda t: {"Day": t.day, "Time": t.strftime("%H:%M")},
    "hour": lambda t: {"Day": t.day, "Hour": t.hour},
    "of year": lambda t: {"DOY": t.day_of_year, "Time": t.time},
    "of week": lambda t: {"Day": t.day_of_week + 1, "Time": t.strftime("%I:%M %p")},
    "month": lambda t: {"Month": t.month, "Day": t.day, "Time": t.strftime("%H:%M")},
    "year": lambda t: {"Year": t.year, "Month": t.month, "Day": t.day, "Time": t.time},
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("start", ["2023-12-27", "2024-02-25", "2023-02-25"])
@pytest.mark.parametrize("step", [1, -1])
def test_days_run_on_and_a_missing_one_is_a_gap(spelling, start, step):
    times, wanted = hourly(start, 20), readings(480)
    table = wanted.assign(**SPELLINGS[spelling](times)).drop(range(240, 264))
    record = rw.read(table[::step].reset_index(drop=True))
    wanted[240:264] = np.nan
    assert_array_equal(record.values, wanted)
    assert (record.interval, len(record.stretches)) == (3600, 1)


@pytest.mark.parametrize("spelling", ["day", "hour", "month"])
@pytest.mark.parametrize("labels", [list("ABC"), [4, 7, 9]])
@pytest.mark.parametrize("days", [2, 7, 30])
def test_units_with_numbered_days_are_not_spliced(spelling, labels, days):
    one = pd.DataFrame(SPELLINGS[spelling](hourly("2024-01-01", days)))
    table = pd.concat([one.assign(house=label) for label in labels], ignore_index=True)
    record = rw.read(table.join(readings(len(table))))
    assert record.names == ("a", "b")
    assert list(record.bounds) == [24 * days * unit for unit in range(4)]


@pytest.mark.parametrize("labels", [list("ABC"), [4, 7, 9]])
@pytest.mark.parametrize(("start", "days"), [("00:00", 1), ("00:00", 3), ("06:00", 2)])
def test_units_with_only_a_time_of_day_are_not_spliced(labels, start, days):
    one = pd.DataFrame({"Time": hourly(f"2024-01-01 {start}", days).strftime("%H:%M")})
    table = pd.concat([one.assign(house=label) for label in labels], ignore_index=True)
    record = rw.read(table.join(readings(len(table))))
    assert record.names == ("a", "b")
    assert list(record.bounds) == [24 * days * unit for unit in range(4)]


def test_the_names_of_days_do_not_part_a_record():
    times = hourly("2024-01-01", 5)
    record = rw.read(readings(120).assign(Time=times.time, Weekday=times.day_name()))
    assert list(record.bounds) == [0, 120]


def test_a_production_day_that_starts_at_six_does_not_shuffle_the_rows():
    times, wanted = hourly("2024-01-01 06:00", 5), readings(120)
    record = rw.read(wanted.assign(Day=np.arange(120) // 24 + 1, Time=times.strftime("%H:%M")))
    assert_array_equal(record.values, wanted)


def test_a_flag_for_daylight_and_a_heart_rate_stay_variables():
    times = hourly("2024-01-01", 5)
    table = readings(120).assign(Time=times.time, day=1 * (times.hour // 6 % 3 > 0))
    table["HR"] = np.random.default_rng(0).integers(15, 24, 120)
    assert rw.read(table).names == ("a", "b", "day", "HR")


@pytest.mark.parametrize("name", ["decimal_year", "DecYear", "yearfrac", "decimal", "date"])
def test_a_decimal_year_is_the_time(name):
    record = rw.read(readings(120).assign(**{name: np.round(1990 + np.arange(120) / 12, 3)}))
    assert record.names == ("a", "b")
    assert record.interval == pytest.approx(365.25 * 86_400 / 12, rel=0.01)


def test_a_month_with_no_year_is_no_variable():
    table = readings(400).assign(Month=pd.date_range("2023-05-01", periods=400).month)
    assert rw.read(table).names == ("a", "b")
    assert rw.read(table, columns=["a", "Month"]).names == ("a", "Month")


@pytest.mark.parametrize(
    ("spell", "interval"),
    [
        (lambda n: f"{n // 24}:{n % 24:02}:00:00", 3600),
        (lambda n: f"03:07:{n // 60:02}:{n % 60:02}", 1),
        (lambda n: f"03:07:{n // 2:02}:{n % 2 * 30:02}", 30),
        (lambda n: f"03:07:{n // 25:02}:{n % 25:02}", 0.04),
        (lambda n: f"03:07:{n // 10:02}:{n % 10 * 10:02}", 0.1),
    ],
)
def test_four_fields_are_days_or_frames(spell, interval):
    record = rw.read(readings(100).assign(Run=[spell(n) for n in range(100)]))
    assert (len(record.values), record.interval) == (100, pytest.approx(interval))


@pytest.mark.parametrize(
    ("beside", "interval"),
    [
        ({"t": np.arange(200) / 250}, 0.004),
        ({"time_ms": np.arange(200) * 4}, 0.004),
        ({"time": 739_000 + np.arange(200) / 1440}, 60),
        ({"t": np.arange(200)}, None),
        ({"times": np.arange(200) * 3.90625, "srate": 256}, 1 / 256),
    ],
)
@pytest.mark.parametrize("layout", ["matrix", "vectors", "trials"])
def test_a_matlab_time_vector_gives_the_rate(tmp_path, beside, interval, layout):
    x = readings(200)
    content = {"matrix": {"X": x.to_numpy()}, "trials": {"X": np.dstack([x.T] * 3)}}
    scipy.io.savemat(tmp_path / "it.mat", content.get(layout, x.to_dict("list")) | beside)
    record = rw.read(tmp_path / "it.mat")
    assert_array_equal(record.values[:200], x)
    assert record.interval == pytest.approx(interval)
