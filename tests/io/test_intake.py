import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import rootward as rw
from rootward.io.intake import as_record, iter_records

VALUES = np.random.default_rng(0).normal(size=(60, 3))
TIMES = pd.date_range("2024-01-01", periods=60, freq="min")
FRAME = pd.DataFrame(VALUES, columns=["a", "b", "c"])


def back(record):
    return record.labelled(record.values, record.names)


def test_clean_array_is_not_copied():
    record = as_record(VALUES, rate=4)
    assert np.shares_memory(record.values, VALUES)
    assert (record.names, record.interval, record.notes) == (("x0", "x1", "x2"), 0.25, ())


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame])
def test_infinity_is_a_gap_and_the_input_is_untouched(wrap):
    values = VALUES.copy()
    values[3, 1] = -np.inf
    data = wrap(values)
    record = as_record(data)
    assert np.argwhere(np.isnan(record.values)).tolist() == [[3, 1]]
    assert "1 infinite value" in record.notes[0]
    assert np.asarray(data)[3, 1] == -np.inf


def test_masked_cells_are_gaps():
    record = as_record(np.ma.masked_greater(VALUES, 1))
    assert_array_equal(np.isnan(record.values), VALUES > 1)


@pytest.mark.parametrize(
    "data",
    [
        VALUES.tolist(),
        np.asfortranarray(VALUES),
        VALUES.astype(object),
        FRAME.astype("Float64"),
        FRAME.astype("double[pyarrow]"),
        FRAME.astype(str),
        FRAME.assign(when=TIMES, note="text", kind=pd.Categorical(["u", "v"] * 30), row=range(60)),
        FRAME.assign(when=TIMES.date[0] + pd.to_timedelta(range(60), "D").to_pytimedelta()),
        FRAME.set_axis(pd.period_range("2020-01", periods=60, freq="M")),
        FRAME.set_axis([f"row {number}" for number in range(60)]),
        FRAME.set_axis(np.random.default_rng(0).permutation(60)),
        FRAME.set_axis(range(59, -1, -1)),
        FRAME.set_axis([7] * 60),
        pl.from_pandas(FRAME.assign(time=TIMES)),
    ],
)
def test_forms_of_one_recording(data):
    record = as_record(data)
    assert_array_equal(record.values, VALUES)
    assert record.values.flags.c_contiguous
    assert list(record.bounds) == [0, 60]
    if isinstance(data, pd.DataFrame):
        assert back(record).index.equals(data.index)


@pytest.mark.parametrize(
    "data",
    [
        VALUES.reshape(3, 20, 3),
        list(VALUES.reshape(3, 20, 3)),
        iter(VALUES.reshape(3, 20, 3)),
        [FRAME[:20], FRAME[20:40][["c", "a", "b"]], FRAME[40:]],
        FRAME.assign(trial=np.repeat([5, 2, 9], 20)),
        FRAME.assign(Subject=np.repeat(["p", "p", "q"], 20), Trial=np.repeat([1, 2, 1], 20)),
        FRAME.assign(epoch=np.repeat([0, 1, 2], 20), time=np.tile(np.arange(20) / 8, 3)),
        FRAME.assign(time_s=np.tile(np.arange(20) / 8, 3)),
        FRAME.set_axis(np.tile(np.arange(20), 3)),
        FRAME.set_axis(pd.MultiIndex.from_product([list("pqr"), range(20)])),
        FRAME.set_axis(pd.MultiIndex.from_product([list("pqr"), TIMES[:20]], names=["site", "at"])),
        FRAME.set_axis(pd.MultiIndex.from_product([list("pqr"), TIMES[:20]]))
        .swaplevel()
        .sort_index(),
    ],
)
def test_forms_of_trials(data):
    record = as_record(data)
    assert_array_equal(record.values, VALUES)
    assert list(record.bounds) == [0, 20, 40, 60]
    assert record.index.nlevels == 2
    if isinstance(data, pd.DataFrame):
        pd.testing.assert_frame_equal(back(record), data[["a", "b", "c"]])


def test_variables_with_misleading_names_are_kept():
    frame = FRAME.set_axis(["T", "index", "sample"], axis=1).assign(run=[0, 0, 1] * 20)
    frame["hours"] = np.abs(VALUES[:, 0]).round(1)
    frame["t"] = np.exp(np.linspace(0, 5, 60))
    assert as_record(frame).names == tuple(frame.columns)


def test_names():
    assert as_record(pd.DataFrame(VALUES)).names == (0, 1, 2)
    assert as_record(FRAME.set_axis(["a", "a", "a (2)"], axis=1)).names == ("a", "a (3)", "a (2)")
    columns = pd.MultiIndex.from_tuples([("pump", "flow"), ("pump", "head"), ("tank", "")])
    assert as_record(FRAME.set_axis(columns, axis=1)).names == ("pump flow", "pump head", "tank")


def test_results_come_back_on_the_frames_own_rows():
    frame = FRAME.set_axis(TIMES.where(np.arange(60) != 7)).drop(TIMES[20:23])[::-1]
    record = as_record(frame)
    assert len(record.values) == 60
    pd.testing.assert_frame_equal(back(record), frame[:].mask(np.c_[[frame.index.isna()] * 3].T))
    assert record.labelled(np.ones((60, 1), int), ["mode"])["mode"].tolist().count(-1) == 1


def test_rows_filtered_out_of_a_frame_are_not_spliced():
    record = as_record([FRAME.drop([10, 11]), FRAME])
    assert np.isnan(record.values[10:12]).all()
    assert list(record.bounds) == [0, 60, 120]
    assert_array_equal(back(record).loc[0], FRAME.drop([10, 11]))


def test_panel_needs_its_trial_column_named():
    panel = FRAME.assign(time=TIMES[:20].repeat(3), site=list("pqr") * 20)
    with pytest.raises(rw.DataError, match="trial='site'"):
        as_record(panel)
    assert_array_equal(rw.read(panel, trial="site").values[:20], VALUES[::3])


def test_trials_stream_one_at_a_time():
    trials = iter(VALUES.reshape(3, 20, 3))
    assert_array_equal(next(iter_records(trials)).values, VALUES[:20])
    assert len(list(trials)) == 2


def test_record_can_go_to_another_process():
    assert_array_equal(pickle.loads(pickle.dumps(as_record(FRAME))).values, VALUES)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (VALUES[:, 0], r"shape \(60,\)"),
        (VALUES[:0], "shape"),
        (VALUES * 1j, "real numbers"),
        (FRAME[:0], "empty"),
        (pd.DataFrame({"a": ["u", "v"], "b": ["w", "x"]}), "No column holds readings"),
        ([], "no trials"),
        (None, "NoneType"),
        ([[1, 2], [3]], "differ in length"),
        ([FRAME, FRAME[["a", "b"]]], "only one has 'c'"),
        ([FRAME.set_axis(TIMES), FRAME.set_axis(TIMES)[::2]], "resample="),
    ],
)
def test_bad_input(data, message):
    with pytest.raises(rw.DataError, match=message):
        as_record(data)


@pytest.mark.parametrize("rate", [0, -1, np.nan, np.inf, "fast"])
def test_bad_rate(rate):
    with pytest.raises(rw.DataError, match="rate is"):
        as_record(VALUES, rate=rate)


@pytest.mark.parametrize(
    ("name", "start", "interval"), [("TimeSec", 0, 2), ("RunTime", 0, None), ("created_at", 2e9, 2)]
)
def test_a_jittering_clock_is_never_a_variable(name, start, interval):
    clock = start + 2 * np.arange(60) + np.random.default_rng(0).uniform(0, 0.05, 60)
    record = rw.read(FRAME.assign(**{name: clock}))
    assert record.names == ("a", "b", "c")
    assert record.interval == (interval and pytest.approx(interval, rel=0.01))
    assert rw.read(FRAME.assign(**{name: clock}).set_index(TIMES)).names == record.names


def test_a_measured_time_is_a_variable():
    assert "ResidenceTime" in rw.read(FRAME.assign(ResidenceTime=VALUES[:, 0].cumsum())).names


def test_columns_may_list_the_time_and_the_trial():
    frame = FRAME.assign(trial=np.arange(60) // 30, time_s=np.arange(60) % 30 / 2)
    record = rw.read(frame, columns=["trial", "time_s", "a", "b"])
    assert (record.names, record.interval, list(record.bounds)) == (("a", "b"), 0.5, [0, 30, 60])


def test_rows_filtered_from_a_float_index_are_gaps():
    record = rw.read(FRAME.set_index(np.arange(60) / 10).iloc[np.r_[:20, 25:60]])
    assert np.isnan(record.values).all(axis=1).tolist() == [20 <= row < 25 for row in range(60)]


def test_xarray_keeps_its_labels():
    array = xr.DataArray(VALUES, coords={"time": TIMES, "tag": ["a", "b", "c"]})
    for data in array, array.T, array.to_dataset("tag"):
        record = rw.read(data)
        assert (record.names, record.interval) == (("a", "b", "c"), 60)
        assert_array_equal(record.values, VALUES)


def test_trials_that_look_transposed_are_noted():
    assert "swapaxes" in rw.read(VALUES.reshape(2, 3, 30)).notes[0]
    assert not rw.read(VALUES.reshape(2, 30, 3)).notes


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (VALUES, {"time": 0}, "Did you mean 'x0'"),
        (VALUES, {"columns": []}, "columns is empty"),
        (VALUES.reshape(2, 30, 3), {"time": "x0"}, "columns of a table"),
        (as_record(FRAME), {"trial": "a"}, "columns of a table"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(data, options, message):
    with pytest.raises(rw.DataError, match=message):
        rw.read(data, **options)


def test_a_spell_of_faster_logging_keeps_its_length():
    minutes = np.r_[0:300:5, 300:320, 320:600:5]
    times = TIMES[0] + pd.to_timedelta(minutes, "min")
    record = rw.read(pd.DataFrame({"a": np.sin(minutes), "b": np.cos(minutes)}, index=times))
    assert record.interval == 300
    assert_array_equal(record.frame["a"], np.sin(np.arange(0, 600, 5)))


@pytest.mark.parametrize("states", [("No", "Yes"), ("Stopped", "Running")])
def test_states_in_words(states):
    running = np.arange(60) // 7 % 2
    assert_array_equal(rw.read(FRAME.assign(pump=np.take(states, running))).frame["pump"], running)
