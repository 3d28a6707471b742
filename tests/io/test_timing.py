import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import rootward as rw

START = pd.Timestamp("2024-01-01")


def readings(times):
    values = np.random.default_rng(0).normal(size=(len(times), 2))
    return pd.DataFrame(values, index=times, columns=["a", "b"])


def at(seconds):
    return START + pd.to_timedelta(seconds, "s")


def assert_unchanged(frame, interval, rtol=0):
    record = rw.read(frame)
    assert_array_equal(record.values, frame)
    assert list(record.bounds) == [0, len(frame)]
    assert record.interval == pytest.approx(interval, rel=rtol)
    return record


@given(st.integers(0, 999), st.floats(0, 0.6), st.sampled_from([0.004, 1, 60, 86400]))
def test_missing_stamps_become_gaps_as_in_a_reindex(seed, missing, step):
    whole = readings(at(np.arange(300) * step).round("us"))
    frame = whole.sample(frac=1 - missing, random_state=seed)
    record = rw.read(frame)
    expected = frame.reindex(whole.loc[frame.index.min() : frame.index.max()].index)
    assert_array_equal(record.values, expected)
    assert list(record.index) == list(expected.index)
    assert record.interval == step


@pytest.mark.parametrize("every", [3, 5, 7])
def test_rows_missing_in_a_pattern_are_gaps_too(every):
    frame = readings(at(np.arange(106) * 60))
    record = rw.read(frame.drop(frame.index[1::every]))
    frame.iloc[1::every] = np.nan
    assert_array_equal(record.values, frame)


def test_long_break_splits():
    record = rw.read(readings(at(np.r_[0:50, 110:150, 211:250])))
    assert list(record.bounds) == [0, 150, 189]
    assert "1 long break" in record.notes[0]


def test_jitter_and_rounding_make_no_gaps():
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, 500)
    assert_unchanged(readings(at(10 * (np.arange(500) + jitter))), 10, 1e-3)
    assert_unchanged(readings(at(np.arange(500) / 256).round("ms")), 1 / 256, 1e-3)
    assert_unchanged(readings(at(np.arange(500) * 2.5).floor("s")), 2.5, 1e-3)
    assert_unchanged(readings(pd.date_range("2000", periods=99, freq="MS")), 30.44 * 86400, 1e-3)


@pytest.mark.parametrize("noise", [0.05, 0.2])
def test_jitter_with_missing_rows(noise):
    jitter = np.random.default_rng(0).uniform(-noise, noise, 500)
    frame = readings(at(10 * (np.arange(500) + jitter)))
    record = rw.read(frame.drop(frame.index[[40, 41, 300]]))
    frame.iloc[[40, 41, 300]] = np.nan
    assert_array_equal(record.values, frame)


@pytest.mark.parametrize("step", [1, 5, 24, 45])
def test_coarse_stamps(step):
    assert_unchanged(readings(at(20 + np.arange(600) * step).floor("min")), step, 0.02)


def test_coarse_stamps_with_a_minute_missing():
    seconds = np.r_[20:180, 240:400]
    record = rw.read(readings(at(seconds).floor("min")))
    assert list(record.frame.dropna().index) == list(at(seconds))
    assert len(record.values) == 380


def test_repeated_stamp_keeps_the_later_reading():
    frame = readings(at(np.r_[0:20, 19:40]))
    frame.iloc[20, 1] = np.nan
    assert_array_equal(rw.read(frame).values[19], [frame.iloc[20, 0], frame.iloc[19, 1]])


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Chicago", "Australia/Sydney"])
@pytest.mark.parametrize("interval", [600, 3600])
def test_daylight_saving(zone, interval):
    times = pd.date_range("2023-03-01", "2023-11-20", freq=f"{interval}s", tz=zone)
    assert list(assert_unchanged(readings(times), interval).index[[0, -1]]) == list(times[[0, -1]])
    wall = readings(times.tz_localize(None))
    assert (assert_unchanged(wall, interval).index == wall.index).all()
    assert_array_equal(rw.read(wall[::-1]).values, wall)
    assert_array_equal(rw.read(wall.sort_index(kind="stable")).values, wall)
    assert_array_equal(rw.read(wall.melt(var_name="tag", ignore_index=False)).values, wall)


def test_hour_missing_on_an_ordinary_night_is_a_gap():
    times = pd.date_range("2023-03-20", periods=50, freq="10min")
    assert len(rw.read(readings(times.delete(slice(12, 18)))).values) == 50


def test_offsets_in_text_keep_the_local_hour():
    times = pd.date_range("2023-10-29", periods=50, freq="10min", tz="Europe/Berlin")
    record = assert_unchanged(readings(times.astype(str)), 600)
    assert record.index[0].hour == 0
    assert list(record.index) == list(times)


def test_times_that_cannot_be_sorted_are_refused():
    times = pd.date_range("2024-01-01 08:00", periods=60, freq="10min")
    with pytest.raises(rw.DataError, match="AM or PM"):
        rw.read(readings(times.strftime("%Y-%m-%d %I:%M")))
    with pytest.raises(rw.DataError, match="trial="):
        rw.read(readings(times.append(times[5:])))


def test_times_of_day_run_through_midnight():
    times = pd.date_range("2024-01-01 23:30", periods=90, freq="min")
    assert_unchanged(readings(times.strftime("%H:%M")), 60)
    assert_unchanged(readings(times.strftime("%I:%M:%S %p")), 60)


@pytest.mark.parametrize(
    ("name", "start", "step", "interval"),
    [
        ("Time (ms)", 0, 4, 0.004),
        ("time_min", 0, 0.5, 30),
        ("t [h]", 0, 0.05, 180),
        ("timestamp", 1.7e9, 10, 10),
        ("timestamp", 1.7e12, 250, 0.25),
        ("time", 0, 0.1, None),
        ("time", 45_000, 0.5, None),
    ],
)
def test_numbers_as_times(name, start, step, interval):
    frame = readings(pd.Index(start + np.arange(50) * step, name=name)).reset_index()
    record = rw.read(frame.drop(20))
    assert (record.names, len(record.values), record.interval) == (("a", "b"), 50, interval)


def test_time_false_takes_the_rows_as_they_come():
    frame = readings(at(np.r_[0:20, 30:50]))[::-1]
    assert_array_equal(rw.read(frame, time=False).values, frame)


@given(st.integers(0, 999), st.booleans(), st.floats(0, 0.2))
def test_tags_on_different_clocks_never_hold_the_future(seed, wide, jitter):
    random = np.random.default_rng(seed)
    parts = []
    for tag, step in {"a": 10, "b": 10, "c": 30}.items():
        seconds = np.arange(random.uniform(0, step), 3000, step)
        times = at(seconds + random.uniform(0, jitter * step, len(seconds))).round("ms")
        parts.append(pd.DataFrame({"time": times, "tag": tag, "value": random.random(len(times))}))
    long = pd.concat(parts)
    record = rw.read(long.pivot(index="time", columns="tag", values="value") if wide else long)
    assert record.interval == 10
    for part in parts:
        found = record.frame[part["tag"].iloc[0]].dropna()
        assert len(found) > 220
        assert_array_equal(found, part.set_index("time")["value"].asof(found.index))


def test_slow_tag_is_held_only_until_it_is_overdue():
    fast, slow = readings(at(np.arange(100))), readings(at(np.r_[0:50:5, 80:100:5]))
    long = pd.concat([fast[["a"]].stack(), slow[["b"]].stack()]).rename_axis(["time", "tag"])
    record = rw.read(long.rename("value").reset_index())
    assert_array_equal(record.frame["a"], fast["a"])
    assert_array_equal(record.frame["b"], slow["b"].reindex(fast.index).ffill(limit=7))


def test_uneven_stamps_move_forward():
    frame = readings(at(np.random.default_rng(0).uniform(2, 20, 400).cumsum()).round("ms"))
    found = rw.read(frame).frame.dropna()
    assert len(found) > 300
    assert_array_equal(found, frame.asof(found.index))


def test_long_table_keeps_units_and_honours_quality():
    long = readings(at(np.arange(30))).melt(var_name="tag", ignore_index=False)
    long = long.assign(unit=np.repeat(["bar", "K"], 30), quality=["Bad"] + ["Good"] * 59)
    record = rw.read(long)
    assert record.units == {"a": "bar", "b": "K"}
    assert np.argwhere(np.isnan(record.values)).tolist() == [[0, 0]]


@pytest.mark.parametrize("period", ["1min", "25s", "100s"])
def test_resample_agrees_with_pandas(period):
    frame = readings(at(np.r_[70:900:10, 920:2000:10]))
    record = rw.read(frame, resample=period)
    expected = frame.resample(period).mean()
    assert_allclose(record.values, expected)
    assert list(record.index) == list(expected.index)
    assert record.interval == pd.Timedelta(period).total_seconds()
    assert record.labelled(record.values, record.names).index.equals(frame.index)


def test_resample_by_rows_stays_within_trials():
    trials = np.random.default_rng(0).normal(size=(2, 10, 2))
    record = rw.read(trials, resample=4)
    assert list(record.bounds) == [0, 3, 6]
    assert_allclose(record.values[2:4], [trials[0, 8:].mean(axis=0), trials[1, :4].mean(axis=0)])


@pytest.mark.parametrize(("period", "message"), [("1s", "longer"), ("soon", "duration"), (0, "1")])
def test_bad_resample(period, message):
    with pytest.raises(rw.DataError, match=message):
        rw.read(readings(at(np.arange(0, 300, 10))), resample=period)
