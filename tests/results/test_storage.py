import datetime as dt
import json
import runpy
import zipfile
from dataclasses import fields, is_dataclass, replace
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from pandas.tseries.holiday import USFederalHolidayCalendar

import rootward as rw
from rootward.results import storage
from rootward.results.finding import Finding

EXAMPLES = runpy.run_path(str(Path(__file__).with_name("examples.py")))
example = EXAMPLES["example"]
US_HOLIDAYS = USFederalHolidayCalendar()


def assert_same(got, wanted):
    assert type(got) is type(wanted)
    if is_dataclass(wanted):
        for field in fields(wanted):
            assert_same(getattr(got, field.name), getattr(wanted, field.name))
    elif isinstance(wanted, pd.DataFrame):
        exact = {"check_exact": True, "check_index_type": True, "check_column_type": True}
        pd.testing.assert_frame_equal(got, wanted, **exact)
    elif isinstance(wanted, pd.Series):
        pd.testing.assert_series_equal(got, wanted, check_exact=True, check_index_type=True)
    elif isinstance(wanted, xr.DataArray):
        xr.testing.assert_identical(got, wanted)
    elif isinstance(wanted, np.ndarray):
        np.testing.assert_array_equal(got, wanted, strict=True)
    else:
        assert repr(got) == repr(wanted)


def holding(value):
    return Finding(method="test", variables=(), notes=(), settings={"value": value})


def round_trip(finding, folder):
    finding.save(folder / "it.rootward")
    return rw.load(folder / "it.rootward")


def rewritten(path, change):
    """The saved file, with `change` applied to its members."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["rootward.json"])
    change(manifest, members)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (members | {"rootward.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    return path


@pytest.fixture
def saved(tmp_path):
    example("granger").save(tmp_path / "it.rootward")
    return tmp_path / "it.rootward"


@pytest.mark.parametrize("kind", EXAMPLES["MAKERS"])
def test_every_kind_of_result_comes_back_exactly(kind, tmp_path):
    assert_same(round_trip(example(kind), tmp_path), example(kind))


def test_the_examples_cover_every_class_of_result():
    classes = {it for it in storage.KINDS.values() if issubclass(it, Finding)}
    assert {type(example(kind)) for kind in EXAMPLES["MAKERS"]} == classes - {Finding}


@pytest.mark.parametrize(
    "path", sorted(EXAMPLES["SAVED"].glob("*/*.rootward")), ids=lambda it: "/".join(it.parts[-2:])
)
def test_files_of_earlier_releases_open(path, tmp_path):
    result = rw.load(path)
    assert isinstance(example(path.stem), type(result))
    assert result.variables == example(path.stem).variables
    assert_same(round_trip(result, tmp_path), result)
    result.report(tmp_path / "report.html")


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(10, 4, -2, name="row"),
        pd.date_range("2024-03-31 01:00", periods=3, freq="h", tz="Europe/Berlin"),
        pd.DatetimeIndex(["2024-01-01", None, "2024-01-01 00:00:00.000000001"]),
        pd.timedelta_range(0, periods=3, freq="3906250ns"),
        pd.date_range("2024-01-15", periods=3, freq=pd.DateOffset(months=1, days=2)),
        pd.bdate_range("2024-01-01", periods=3, freq="C", holidays=["2024-01-02"]),
        pd.bdate_range("2024-01-04", periods=3, freq="C", weekmask="Sun Mon Tue Wed Thu"),
        pd.date_range("2024-07-03", periods=3, freq=pd.offsets.CDay(calendar=US_HOLIDAYS)),
        pd.period_range("2024-01", periods=3, freq="M"),
        pd.CategoricalIndex(["b", "a", "b"], ordered=True),
        pd.interval_range(0, 3),
        pd.Index([1, "1", None]),
        pd.Index(["a", "b", "c"], dtype=object),
        pd.Index([dt.date(2024, 1, day) for day in (1, 2, 3)]),
        pd.Index([1, None, 3], dtype="Int64"),
        pd.MultiIndex.from_arrays([["x", "x", "y"], [0.0, 0.5, 0.0]], names=["trial", None]),
    ],
    ids=lambda index: f"{type(index).__name__}-{index.dtype}",
)
def test_any_labels_of_the_users_come_back(index, tmp_path):
    frame = pd.DataFrame(np.eye(3), index, index)
    assert_same(round_trip(holding(frame), tmp_path).settings["value"], frame)


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
        lambda inner: (
            st.lists(inner)
            | st.tuples(inner, inner)
            | st.dictionaries(st.integers() | st.sampled_from(["array", "object", "é"]), inner)
        ),
    )
)
def test_plain_values_come_back(tmp_path_factory, value):
    assert_same(round_trip(holding(value), tmp_path_factory.getbasetemp()), holding(value))


def test_the_same_result_gives_the_same_bytes(saved, tmp_path):
    rw.load(saved).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()


def test_a_failed_save_leaves_the_earlier_file(saved):
    before = saved.read_bytes()
    with pytest.raises(TypeError, match="cannot hold"):
        replace(example("granger"), settings={"callback": print}).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("share", [0.02, 0.5, 0.999])
def test_a_truncated_file_is_refused(saved, share):
    content = saved.read_bytes()
    saved.write_bytes(content[: int(share * len(content))])
    with pytest.raises(rw.DataError, match="cut short or damaged"):
        rw.load(saved)


def test_a_changed_byte_is_noticed(tmp_path):
    holding(np.arange(50_000.0)).save(path := tmp_path / "it")
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(rw.DataError, match="damaged"):
        rw.load(path)


def test_a_foreign_or_missing_file_is_refused(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "links.csv").write_text("source,target\n")
    np.savez(tmp_path / "arrays.npz", [1])
    for path in tmp_path.iterdir():
        with pytest.raises(rw.DataError, match="not a saved rootward result"):
            rw.load(path)
    with pytest.raises(rw.DataError, match="No such file"):
        rw.load(tmp_path / "absent")


def test_a_newer_file_asks_for_an_upgrade(saved):
    rewritten(saved, lambda it, _: it.update(format=storage.FORMAT + 1, rootward="9.0"))
    with pytest.raises(rw.DataError, match=r"newer rootward \(9.0\).*upgrade"):
        rw.load(saved)


def test_pickles_and_unknown_classes_are_refused(tmp_path):
    pickled = BytesIO()
    np.save(pickled, np.array([None]), allow_pickle=True)
    for change in (
        lambda _, members: members.update({"1.npy": pickled.getvalue()}),
        lambda manifest, _: manifest.update(result={"object": ["Path", {}]}),
    ):
        holding(np.ones(1)).save(path := tmp_path / "it")
        with pytest.raises(rw.DataError, match="damaged"):
            rw.load(rewritten(path, change))


@pytest.mark.parametrize("step", ["<DateOffset: months=1>", "C"])
def test_a_frequency_that_format_1_misspelt_is_left_off(tmp_path, step):
    def misspell(manifest, _):
        manifest["result"]["object"][1]["settings"]["dict"][0][1]["index"][2] = step

    months = pd.date_range("2024-01-15", periods=3, freq=pd.DateOffset(months=1))
    holding(months).save(path := tmp_path / "it")
    assert list(rw.load(rewritten(path, misspell)).settings["value"]) == list(months)


def with_value(path, node):
    holding(np.ones(1000)).save(path)
    return rewritten(path, lambda it, _: it["result"]["object"][1].update(settings=node))


@pytest.mark.parametrize(
    "node",
    [
        [[]] * 20_000,
        [{"array": "1.npy"}] * 300,
        {"frame": [[], {"range": [0, 10**12, 1, None]}, {"range": [0, 0, 1, None]}]},
    ],
    ids=["manifest", "one array many times", "rows"],
)
def test_a_small_file_cannot_ask_for_much_memory(tmp_path, monkeypatch, node):
    monkeypatch.setattr(storage, "MEMORY", 10**6)
    with pytest.raises(rw.DataError, match="limit of 1 MB plus 100 times its size"):
        rw.load(with_value(tmp_path / "it", node))


@pytest.mark.parametrize("value", [np.zeros(10**6, int), [[]] * 20_000], ids=["array", "list"])
def test_what_is_saved_is_within_the_limit(tmp_path, monkeypatch, value):
    monkeypatch.setattr(storage, "MEMORY", 10**6)
    assert_same(round_trip(holding(value), tmp_path).settings["value"], value)


@pytest.mark.parametrize(
    "node",
    [
        {"index": [5, None, None]},
        {"series": [{"array": "1.npy"}, {"range": [0, 5, 1, None]}, None]},
        {"arrow": "1.npy"},
        {"range": [0, 10**30, 1, None]},
        {"object": ["Result", {"links": 5}]},
        {},
    ],
    ids=str,
)
def test_a_malformed_value_is_a_data_error(tmp_path, node):
    with pytest.raises(rw.DataError, match="damaged"):
        rw.load(with_value(tmp_path / "it", node))


def test_a_file_that_holds_no_result_is_refused(saved):
    with pytest.raises(rw.DataError, match="damaged"):
        rw.load(rewritten(saved, lambda it, _: it.update(result=5)))


@pytest.mark.parametrize("codec", ["zstd", "lz4"])
@pytest.mark.parametrize("kind", ["string", "category"])
def test_compressed_arrow_buffers_are_never_unpacked(tmp_path, codec, kind):
    column = pd.Series(["a" * 1000], dtype=kind)
    stream, table = BytesIO(), pa.Table.from_pandas(column.to_frame("values"))
    options = pa.ipc.IpcWriteOptions(compression=codec)
    with pa.ipc.new_stream(stream, table.schema, options=options) as writer:
        writer.write_table(table)
    path = with_value(tmp_path / "it", {"arrow": "packed.arrow"})
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("packed.arrow", stream.getvalue())
    with pytest.raises(rw.DataError, match="damaged") as caught:
        rw.load(path)
    assert "wrong shape or type" in str(caught.value.__cause__)
