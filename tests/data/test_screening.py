import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import butter, lfilter

from rootward import DataError
from rootward.data.record import Record
from rootward.data.screening import prepare
from rootward.io.intake import as_record
from rootward.text.notes import sentence


def record(columns, bounds=None):
    frame = pd.DataFrame(columns)
    return Record(
        values=frame.to_numpy(dtype=float),
        names=tuple(frame.columns),
        index=frame.index,
        bounds=np.array(bounds or [0, len(frame)]),
    )


def tags(seed=0, rows=2000, count=3, memory=0.8):
    noise = np.random.default_rng(seed).normal(size=(count, rows))
    return lfilter([1], [1, -memory], noise)


def beside_another(readings, bounds=None):
    """The gaps, stale marks and notes of one tag."""
    other = np.random.default_rng(99).normal(size=len(readings))
    panel = prepare(record({"tag": readings, "other": other}, bounds))
    place = panel.names.index("tag")
    return (
        np.isnan(panel.values[:, place]),
        panel.stale[:, place],
        " ".join(map(sentence, panel.notes)),
    )


def digits(values, count):
    return np.vectorize(lambda value: float(f"{value:.{count}g}"))(values)


SAVED = {
    "exact": lambda x: x,
    "float32": lambda x: x.astype(np.float32).astype(float),
    "3 decimals": lambda x: x.round(3),
    "5 digits": lambda x: digits(x, 5),
    "rounded, then converted": lambda x: x.round(3) * 1.8 + 32,
}
saved = pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)


def test_clean_data_is_only_standardised():
    data = tags().T
    panel = prepare(record(data))
    expected = (data - data.mean(axis=0)) / data.std(axis=0)
    np.testing.assert_allclose(panel.values, expected[:, panel.preparation.columns], atol=1e-12)
    assert panel.values.flags.c_contiguous
    assert not panel.notes
    assert not panel.stale.any()


@given(st.integers(0, 10**6))
def test_units_sign_and_column_order_change_nothing(seed):
    rng = np.random.default_rng(seed)
    a, b, c, d, e = tags(seed, rows=400, count=5)
    drawn = np.interp(np.arange(400), np.arange(0, 400, 7), e[::7])
    frame = pd.DataFrame(
        {"a": a, "b": b, "total": a + b, "held": c[::4].repeat(4), "d": d.round(1), "drawn": drawn}
    )
    gain = rng.choice([-1, 1], 6) * 10 ** rng.uniform(-9, 9, 6)
    changed = ((frame + rng.normal(0, 100, 6)) * gain).iloc[:, rng.permutation(6)]
    first, second = prepare(record(frame)), prepare(record(changed))
    assert first.names == second.names
    np.testing.assert_allclose(np.abs(first.values), np.abs(second.values), atol=1e-9)
    np.testing.assert_array_equal(first.stale, second.stale)


@pytest.mark.parametrize(("offset", "gain"), [(1e9, 1.0), (0.0, 1e-200), (0.0, 1e200)])
def test_extreme_units_lose_no_accuracy(offset, gain):
    data = np.round(tags().T * 2**20) / 2**20
    plain, extreme = prepare(record(data)), prepare(record(data * gain + offset))
    np.testing.assert_allclose(extreme.values, plain.values, atol=1e-13)
    np.testing.assert_allclose(extreme.preparation.scale, plain.preparation.scale * gain)


def test_useless_columns_are_named_and_leave_the_rest_unchanged():
    a, b, _ = tags()
    sparse = np.where(np.arange(2000) < 3, a**2, np.nan)
    useless = {"flat": 0.1, "void": np.nan, "sparse": sparse, "clock": np.arange(2000) * 0.1}
    panel = prepare(record({"a": a, **useless, "b": b}))
    np.testing.assert_allclose(panel.values, prepare(record({"a": a, "b": b})).values, atol=1e-13)
    assert [sentence(note).split(": ")[1] for note in panel.notes] == [
        "void.",
        "sparse.",
        "flat.",
        "clock.",
    ]


@saved
@pytest.mark.parametrize("gaps", [0.0, 0.3])
@pytest.mark.parametrize("order", [["a", "copy", "b"], ["copy", "b", "a"]])
def test_the_first_of_two_copies_is_kept(save, gaps, order):
    a, b, _ = tags()
    frame = pd.DataFrame({"a": save(a), "copy": save(3 - 10.3 * a), "b": b})[order]
    panel = prepare(record(frame.mask(np.random.default_rng(1).random(frame.shape) < gaps)))
    assert set(panel.names) == {order[0], "b"}
    dropped = ({"a", "copy"} - {order[0]}).pop()
    assert f"{dropped} (copy of {order[0]})" in sentence(panel.notes[-1])


@pytest.mark.parametrize("code", [1e30, -3.4028235e38])
def test_error_codes_become_gaps_and_cost_no_accuracy(code):
    data = tags().T
    lost = np.random.default_rng(0).random(data.shape) < 0.02
    coded, blank = (prepare(as_record(np.where(lost, fill, data))) for fill in (code, np.nan))
    np.testing.assert_allclose(coded.values, blank.values, atol=1e-13)


def test_an_interpolated_copy_gives_way_to_the_full_tag():
    a, b, _ = tags()
    drawn = np.interp(np.arange(2000), np.arange(0, 2010, 10), np.r_[a[::10], 0])
    assert set(prepare(record({"drawn": drawn, "a": a, "b": b})).names) == {"a", "b"}


@pytest.mark.parametrize("save", [*SAVED.values(), lambda x: x.round(1)])
@pytest.mark.parametrize("gaps", [0.0, 0.05])
def test_an_average_reference_loses_one_channel(save, gaps):
    channels = tags(count=16).T
    channels = save(channels - channels.mean(axis=1, keepdims=True))
    channels[np.random.default_rng(1).random(channels.shape) < gaps] = np.nan
    panel = prepare(record(channels))
    assert len(panel.names) == 15
    assert "rank 15" in sentence(panel.notes[0])
    assert "average reference" in sentence(panel.notes[0])


def test_a_total_is_set_aside_and_its_parts_are_kept():
    a, b, c = tags()
    panel = prepare(record({"total": a + b, "a": a, "b": b, "c": c}))
    assert set(panel.names) == {"a", "b", "c"}
    assert "total, a, b have rank 2" in sentence(panel.notes[0])


def test_removed_components_leave_an_identifiable_set():
    channels = tags(count=20).T @ np.random.default_rng(1).normal(size=(20, 26))
    panel = prepare(record(channels.astype(np.float32)))
    assert panel.values.shape[1] == np.linalg.matrix_rank(panel.values, tol=1e-3) == 20


@saved
@pytest.mark.parametrize("common", ["walk", "trend", "shutdown", "spike"])
def test_tags_that_only_move_together_are_kept(save, common):
    rows = np.arange(2000)
    shared = {
        "walk": 30 * tags(1, memory=1.0)[0],
        "trend": 10.0 * rows,
        "shutdown": 3000.0 * (rows > 900),
        "spike": 1e9 * (rows == 900),
    }[common]
    assert len(prepare(record(save(shared + tags(count=6)).T)).names) == 6


def test_on_off_tags_that_nearly_agree_are_kept():
    pump = (np.arange(2000) // 400 % 2).astype(float)
    assert len(prepare(record({"pump": pump, "valve": np.roll(pump, 15)})).names) == 2


@saved
@pytest.mark.parametrize("lag", [1, 4])
def test_a_delayed_copy_is_kept_and_noted(save, lag):
    a, b, _ = tags()
    later = np.r_[b[:lag], a[: 1000 - lag], b[:lag], a[1000:-lag]]
    panel = prepare(record({"a": save(a), "later": save(2 * later), "b": b}, [0, 1000, 2000]))
    assert panel.preparation.delayed_copies == (
        (panel.names.index("later"), panel.names.index("a"), lag),
    )
    assert f"later is a {lag} row" in sentence(panel.notes[0])


@saved
@pytest.mark.parametrize("period", [2, 3, 10, 60])
def test_evenly_drawn_points_become_gaps(save, period):
    rows = np.arange(1801)
    drawn = save(np.interp(rows, rows[::period], tags()[0][:1801:period]))
    gaps, stale, notes = beside_another(drawn)
    # Samples as sparse as these are held until the next.
    np.testing.assert_array_equal(stale if period == 60 else gaps, rows % period > 0)
    assert f"tag (stored every {period} rows)" in notes


@saved
@pytest.mark.parametrize("between_rows", [0.0, 0.4])
def test_unevenly_drawn_points_become_gaps(save, between_rows):
    rows = np.arange(2000)
    stored = np.r_[0, np.sort(np.random.default_rng(0).choice(rows[1:-1], 200, False)), 1999]
    gaps, _, _ = beside_another(save(np.interp(rows, stored + between_rows, tags()[0][stored])))
    drawn = ~np.isin(rows, [stored, np.ceil(stored + between_rows)])
    assert gaps[drawn].mean() > 0.9
    assert gaps[~drawn].mean() < 0.1


@saved
def test_a_line_across_an_outage_becomes_a_gap(save):
    readings = tags()[0]
    readings[500:541] = np.linspace(readings[500], readings[540], 41)
    gaps, _, _ = beside_another(save(readings))
    np.testing.assert_array_equal(np.flatnonzero(gaps), np.arange(501, 540))


def test_a_record_compressed_as_a_whole_keeps_its_lines():
    rows, rng = np.arange(2000), np.random.default_rng(0)
    stored = rng.random((6, 2000)) < 0.2
    stored[:, [0, -1]] = True
    lines = [np.interp(rows, rows[at], x[at]) for x, at in zip(tags(count=6), stored, strict=True)]
    panel = prepare(record(np.transpose(lines)))
    assert not np.isnan(panel.values).any()
    assert "compressed" in sentence(panel.notes[0])


def honest_tags(seed):
    fast, slow, walk = (tags(seed, 5000, memory=memory)[0] for memory in (0.5, 0.995, 1.0))
    smooth = lfilter(*butter(4, 0.01), fast) * 10
    spiky = smooth + 5 * (np.random.default_rng(seed).random(5000) < 0.01)
    return {"fast": fast, "slow": slow, "walk": walk, "smooth": smooth, "spiky": spiky}


@pytest.mark.parametrize("step", [1e-12, 1e-4, 1e-2, 0.1, 1.0])
@pytest.mark.parametrize("kind", honest_tags(0))
def test_rounding_and_smoothness_are_not_faults(kind, step):
    for seed in range(3):
        gaps, stale, _ = beside_another(np.round(honest_tags(seed)[kind] / step) * step)
        assert not gaps.any()
        # A smooth tag rounded to a handful of levels is a staircase, like a set point.
        if step < 1 or kind not in ("smooth", "spiky"):
            assert not stale.any()


@pytest.mark.parametrize("save", [*SAVED.values(), np.round])
@pytest.mark.parametrize("hold", [2, 5, 30])
def test_a_held_analyser_is_stale_between_samples(save, hold):
    readings = save(tags(rows=1800)[0][::hold].repeat(hold))
    gaps, stale, notes = beside_another(readings)
    np.testing.assert_array_equal(stale[1:], np.diff(readings) == 0)
    assert not gaps.any()
    assert f"tag ({hold} rows at a time)" in notes


def test_uneven_holds_are_found_across_gaps():
    rng = np.random.default_rng(0)
    readings = tags()[0][:300].repeat(rng.integers(2, 9, 300))
    readings[rng.random(len(readings)) < 0.2] = np.nan
    _, stale, notes = beside_another(readings)
    np.testing.assert_array_equal(stale, pd.Series(readings).duplicated() & ~np.isnan(readings))
    assert "only the changes are new readings: tag" in notes


@pytest.mark.parametrize("save", [*SAVED.values(), np.round])
def test_a_frozen_stretch_is_a_gap(save):
    readings = tags()[0]
    readings[700:1100] = 1.0
    readings[[699, 1100]] = -2.0
    gaps, _, notes = beside_another(save(readings))
    np.testing.assert_array_equal(np.flatnonzero(gaps), np.arange(700, 1100))
    assert "tag (700 to 1099)" in notes


def test_a_clipped_tag_is_stale_at_its_limit():
    readings = np.minimum(tags()[0], 1.5)
    _, stale, notes = beside_another(readings)
    np.testing.assert_array_equal(stale[1:], np.diff(readings) == 0)
    assert "Clipped" in notes


@pytest.mark.parametrize(
    ("levels", "words"), [([0, 1, 0, 1, 0], "On/off"), ([50, 55, 60, 55, 70], "set point")]
)
def test_switches_and_set_points_are_stale_between_changes(levels, words):
    readings = np.repeat(levels, [300, 150, 420, 90, 240]).astype(float)
    _, stale, notes = beside_another(readings)
    assert np.flatnonzero(~stale).tolist() == [0, 300, 450, 870, 960]
    assert words in notes


def test_a_channel_flat_in_one_trial_has_a_gap_there():
    readings = tags(rows=600)[0]
    readings[200:400] = 0.0
    gaps, _, _ = beside_another(readings, [0, 200, 400, 600])
    np.testing.assert_array_equal(np.flatnonzero(gaps), np.arange(200, 400))


def test_notes_stay_short_for_many_tags():
    held = tags(rows=400, count=60).repeat(5, axis=1)
    notes = prepare(record(np.vstack([held, np.ones((40, 2000))]).T)).notes
    assert len(notes) == 2
    assert max(len(sentence(note)) for note in notes) < 160


def test_too_few_rows_are_refused_with_the_rows_needed():
    with pytest.raises(
        DataError, match=r"10 rows .* 1,296 variables.* 1,299 are needed.*transpose"
    ):
        prepare(record(tags(rows=1296, count=10)))
    with pytest.raises(DataError, match="0 rows"):
        prepare(record(np.empty((0, 3))))


@pytest.mark.parametrize("second", [np.ones(2000), 2 * tags()[0]])
def test_one_usable_variable_is_refused_with_the_reason(second):
    with pytest.raises(DataError, match=r"only a is usable.*Set aside.*: b"):
        prepare(record({"a": tags()[0], "b": second}))


def test_the_input_is_untouched_and_copied_only_once():
    data = tags(rows=100_000, count=20).T.copy()
    data[::7, 3] = np.nan
    given_record = record(data)
    tracemalloc.start()
    prepare(given_record)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.2 * data.nbytes  # The copy, and its spectra in single precision.
    np.testing.assert_array_equal(given_record.values, data)


def test_tennessee_eastman_analysers_are_the_held_tags(shared):
    panel = prepare(record(pd.read_csv(shared / "data/tep/d00_te.csv.gz")))
    held = {name for name, marks in zip(panel.names, panel.stale.T, strict=True) if any(marks)}
    assert held == {f"XMEAS{number}" for number in range(23, 42)}
    assert not np.isnan(panel.values).any()
