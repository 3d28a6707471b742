import tracemalloc
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rootward as rw
from rootward.simulate import switching
from rootward.simulate.faults import upset_plant

PLANT = upset_plant(4, tags=5, rows=3000)
NORMAL, LATER = PLANT.data[:1500], PLANT.data[1500:]


@pytest.fixture(scope="module")
def monitor():
    return rw.learn(NORMAL)


@pytest.fixture(scope="module")
def awkward():
    """With a spike, gaps, a few rows that were never logged, and an outage."""
    rows = LATER[:900].copy()
    rows.iloc[200, 1] += 500
    rows = rows.mask(np.random.default_rng(0).random(rows.shape) < 0.03)
    return rows.drop(rows.index[[250, 251, *range(600, 660)]])


def test_each_upset_is_one_alarm_with_its_cause(monitor):
    watched = monitor.watch(LATER)
    events, truth = watched.events, PLANT.upsets
    assert list(events["cause"]) == list(truth["cause"])
    assert (events["start"] + 1500 - truth["start"]).between(0, 4).all()
    assert (events["stop"] + 1500 - truth["stop"]).between(-2, 30).all()
    assert list(events["family"]) == [0, 1, 0, 1]
    assert set(events["confidence"]) == {"high"}
    assert list(events["start_time"]) == list(LATER.index[events["start"]])
    assert watched.health.index.equals(LATER.index)
    assert (watched.alarm == (watched.health > 1)).all()


@settings(max_examples=8, deadline=None)
@given(st.lists(st.integers(1, 837), max_size=12, unique=True))
def test_batches_of_any_size_give_the_values_of_one_call(monitor, awkward, cuts):
    whole, stream = monitor.watch(awkward), monitor.stream()
    edges = [0, *sorted(cuts), len(awkward)]
    updates = [stream.update(awkward[a:b]) for a, b in pairwise(edges)]
    np.testing.assert_allclose(pd.concat([it.health for it in updates]), whole.health, rtol=1e-9)
    events = pd.concat([it.events for it in updates if len(it.events)])
    events = events.drop_duplicates("start", keep="last", ignore_index=True)
    pd.testing.assert_frame_equal(events, whole.events)


def test_one_row_at_a_time_in_any_form(monitor):
    rows, expected = LATER[:60], monitor.watch(LATER[:60]).health.to_numpy()
    forms = [
        [row for _, row in rows.iterrows()],
        rows.to_dict("records"),
        [rows.reset_index().astype({"time": str})[at : at + 1] for at in range(60)],
    ]
    for form in forms:
        stream = monitor.stream()
        assert [stream.update(row).health.item() for row in form] == pytest.approx(expected)


def test_a_stream_runs_in_constant_memory(monitor):
    stream, rows, sizes = monitor.stream(), NORMAL.reset_index(drop=True), []
    stuck = rows + 10 * rows.std()
    tracemalloc.start()
    for _ in range(3):
        for batch in [rows, stuck, stuck, stuck, rows]:
            stream.update(batch)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[2] < 1.2 * sizes[0]


def test_the_share_of_false_alarms_follows_what_was_asked():
    data = upset_plant(0, tags=4, rows=24_000, seed=2).data
    shares = [
        rw.learn(data[:4000], false_alarms=it).watch(data[4000:]).alarm.mean()
        for it in (0.1, 0.01, "1/month")
    ]
    assert 0.02 < shares[0] < 0.12
    assert 0.0005 < shares[1] < 0.012
    assert shares[2] < 0.0005


def test_a_short_baseline_says_that_it_cannot_promise(monitor):
    assert "too short" not in " ".join(monitor.notes)
    assert "takes 437,760" in rw.learn(NORMAL, false_alarms="1/month").notes[-1]


@pytest.mark.parametrize("seed", range(2))
def test_gaps_spikes_and_known_modes_raise_no_alarm(seed):
    plant = switching.plant(5, 6000, seed=seed)
    monitor = rw.learn(plant.data[:4000], false_alarms=0.001)
    assert monitor.n_modes == len(set(plant.modes[:4000])) > 1
    rows = plant.with_gaps(0.05).data[4000:].copy()
    for at in range(20, 2000, 50):
        rows.iloc[at, at % 5] += 20 * plant.data.std().iloc[at % 5]
    assert monitor.watch(rows).alarm.mean() < 0.003


def test_a_saved_monitor_watches_alike_and_holds_no_readings(monitor, tmp_path):
    monitor.save(tmp_path / "unit.rootward")
    loaded = rw.load(tmp_path / "unit.rootward")
    pd.testing.assert_series_equal(loaded.watch(LATER).health, monitor.watch(LATER).health)
    rw.learn(upset_plant(0, tags=5, rows=6000).data).save(tmp_path / "longer.rootward")
    short, long = ((tmp_path / f"{it}.rootward").stat().st_size for it in ("unit", "longer"))
    assert long < 1.2 * short


def test_columns_may_come_in_any_order_or_be_extra_or_empty(monitor):
    expected = monitor.watch(LATER).health
    shuffled = LATER.iloc[:, ::-1].assign(new=np.sin(np.arange(1500)))
    watched = monitor.watch(shuffled)
    pd.testing.assert_series_equal(watched.health, expected)
    assert "new" in watched.notes[-1]
    np.testing.assert_allclose(monitor.stream().update(shuffled).health, expected)
    assert "tag4" in monitor.watch(NORMAL.assign(tag4=np.nan)).notes[-1]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (LATER.drop(columns="tag2"), "lacks 'tag2'"),
        (LATER[::5], "every 1 min, and the data every 5 min"),
        (LATER.set_axis(pd.date_range("2025", periods=1500, freq="10s")), "data every 10 s"),
    ],
)
def test_rows_that_do_not_fit_are_refused_by_name(monitor, rows, words):
    for check in (monitor.watch, monitor.stream().update):
        with pytest.raises(rw.DataError, match=words):
            check(rows)


def test_a_stream_refuses_rows_that_it_has_had(monitor):
    stream = monitor.stream()
    stream.update(LATER[:20])
    with pytest.raises(rw.DataError, match="no later than"):
        stream.update(LATER[19:30])
    assert len(stream.update(LATER[20:30]).health) == 10


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (NORMAL, {"false_alarms": 1}, "between 0 and 0.5"),
        (NORMAL, {"false_alarms": "1/eon"}, "1/month"),
        (NORMAL.to_numpy(), {"false_alarms": "1/day"}, "no times"),
        (NORMAL[:12], {}, "12 rows"),
    ],
)
def test_bad_requests_are_refused(data, options, words):
    with pytest.raises(rw.DataError, match=words):
        rw.learn(data, **options)


def test_a_variable_stays_one_where_a_few_rows_make_it_look_like_trials():
    data = PLANT.data[:600].reset_index(drop=True)
    data.insert(0, "batch", np.arange(600) % 170 // 10 * 1.0)
    monitor = rw.learn(data[:500])
    assert "batch" in set(monitor.variables) - set(rw.read(data[515:]).names)
    assert not monitor.watch(data[515:]).alarm.any()


def test_a_baseline_whose_parts_do_not_fit_never_reaches_the_kernels(monitor):
    equations = replace(monitor.baseline.equations, source=monitor.baseline.equations.source + 99)
    with pytest.raises(ValueError, match="do not fit"):
        replace(monitor.baseline, equations=equations)
