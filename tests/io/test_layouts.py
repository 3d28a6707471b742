"""Layouts that loggers, databases and statistics offices write: read right, or truly refused."""

import io
import json
import os
import re
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from openpyxl import Workbook

import rootward as rw

AWKWARD = Path(__file__).with_name("awkward")
NAMES = ("flow", "level", "temp")
VALUES = (np.random.default_rng(3).normal(size=(96, 3)) * [3, 1, 10] + [20, 5, 100]).round(2)


def rows(form, step="10min", start="2024-03-14"):
    """A line for each row of VALUES: `v` is all three readings, `t` its time and `i` its number."""
    times = pd.date_range(start, periods=len(VALUES), freq=step)
    return "".join(
        form.format(
            t=t, i=i, a=a, b=b, c=c, v=f"{a:.2f},{b:.2f},{c:.2f}", unix=int(t.timestamp()),
            hour=t.hour + 1, ms=t.microsecond // 1000, seconds=i / 100,
        )
        + "\n"
        for i, (t, (a, b, c)) in enumerate(zip(times, VALUES, strict=True))
    )  # fmt: skip


def read(text, **options):
    return rw.read(io.BytesIO(text.encode() if isinstance(text, str) else text), **options)


def assert_whole(record, interval):
    assert (record.names, record.interval, len(record.stretches)) == (NAMES, interval, 1)
    assert_array_equal(record.values, VALUES)


@pytest.mark.parametrize(
    "case", list(pd.read_csv(AWKWARD / "expected.csv").itertuples()), ids=lambda case: case.file
)
def test_awkward_file(case):
    if case.file == "month_names_italian.csv":
        with pytest.raises(rw.DataError, match=case.refusal):
            rw.read(AWKWARD / case.file)
        return
    options = json.loads(case.options) if case.file == "influx_annotated.csv" else {}
    record = rw.read(AWKWARD / case.file, **options)
    assert record.values.shape == (case.rows, case.columns)
    assert np.isnan(record.values).sum() == case.gaps
    assert pd.isna(case.seconds) or record.interval == pytest.approx(case.seconds, 0.01)
    assert pd.isna(case.shows) or case.shows in f"{record.names} {record.units} {record.index[-1]}"


HEAD = "flow,level,temp\n"
PLAIN = "time," + HEAD + rows("{t},{v}")
LAYOUTS = {
    "date parts of any name": (600, "YY,MM,DD,hh,mm," + HEAD + rows("{t:%Y,%m,%d,%H,%M},{v}")),
    "date and hour": (3600, "Date,Hour," + HEAD + rows("{t:%Y-%m-%d},{hour},{v}", "h")),
    "digits and hour": (3600, "# YYYYMMDD,HH," + HEAD + rows("{t:%Y%m%d},{hour:4},{v}", "h")),
    "day of the year": (
        1800, "Year,DOY,HHMM," + HEAD + rows("{t:%Y,%j,%H%M},{v}", "30min")
    ),
    "milliseconds apart": (
        0.25, "Date,Time,Millitm," + HEAD + rows("{t:%m/%d/%Y,%H:%M:%S},{ms},{v}", "250ms")
    ),
    "digits, twice": (
        600, "STAMP_START,STAMP_END," + HEAD + rows("{t:%Y%m%d%H%M},{t:%Y%m%d%H%M},{v}")
    ),
    "months as digits": (2_629_800, "," + HEAD + rows("{t:%Y%m},{v}", "MS", "1990")),
    "dotted times": (3600, "Date,Time," + HEAD + rows("{t:%d/%m/%Y,%H.%M.%S},{v}", "h")),
    "periods": (600, "MTU," + HEAD + rows("{t:%d.%m.%Y %H:%M} - {t:%d.%m.%Y %H:%M},{v}")),
    "Japanese dates": (600, "日時," + HEAD + rows("{t:%Y}年{t:%m}月{t:%d}日 {t:%H:%M},{v}")),
    "hours past a day": (3600, "Elapsed," + HEAD + rows("{i}:00:00,{v}")),
    "parts beside a stamp": (
        3600, "time,Yr,Mo,Hr,weekday," + HEAD + rows("{t},{t:%Y,%m,%H},{t.day_of_week},{v}", "h")
    ),
    "settings as wide as the table": (
        0.01, "Model,MSO\nSample Interval,0.01\nScale,1,2,5\nProbe,10,10,10\n,\nTIME," + HEAD
        + rows("{seconds:.4e},{v}"),
    ),
    "dates in the preamble": (
        0.01, "Samples,96,96,96,\nDate" + ",2024/03/14" * 3 + ",\nDelta_X,0.01,0.01,0.01,\n"
        "***End_of_Header***,,,,\nX_Value,flow,level,temp,Comment\n" + rows("{seconds},{v}"),
    ),
    "a title wider than the table": (
        600, "TOA5,mast,CR1000,1,OS,prog,2,table,\n" + PLAIN.replace("\n", ",\n")
        + "Total,1,2,3,,5,6\n",
    ),
    "details with numbers, wider than the table": (
        600, "Source,Site,Latitude,Longitude,Zone,Height,Units,Version,Notes\n"
        "Met,12,10.5,20.25,-7,80,c,3.2,none\nYear,Month,Day,Hour,Minute,flow,level,temp,\n"
        + rows("{t:%Y,%m,%d,%H,%M},{v},"),
    ),
    "row names before the stamps": (600, "date," + HEAD + rows('"{i}",{t},{v}')),
    "a time of day in parts": (5, "Hour,Minute,Second," + HEAD + rows("{t:%H,%M,%S},{v}", "5s")),
    "times without zeros": (
        5, "Date,Time," + HEAD + rows("{t:%d.%m.%Y},{t.hour}:{t.minute}:{t.second}.5,{v}", "5s")
    ),
    "a colon after the date": (600, "time," + HEAD + rows("{t:%Y%m%d:%H%M},{v}")),
    "Unix time beside a stamp": (600, "time,x," + HEAD + rows("{t},{unix}.{hour:02},{v}")),
    "more events than readings": (
        600, "time,flow,level,temp,Elements\n"
        + rows("{t},{v}\n{t:%Y-%m-%d %H:%M}:{hour:02},,,,blink\n{t:%Y-%m-%d %H:%M}:41,,,,jaw"),
    ),
    "spaces after signs": (600, "time," + HEAD + rows("{t},+ {a},+ {b},+{c}")),
    "events between rows": (
        600, PLAIN.replace("14 05:00", "14 04:53:12,Door open\n2024-03-14 05:00")
    ),
    "events in a column": (
        600, "time, flow, level, temp, event\n"
        + rows("{t}, {a}, {b}, {c}, \n{t:%Y-%m-%d %H:%M}:{hour:02}, , , , blink"),
    ),
    "unclosed quotes": (
        600, "time,flow,level,temp,remark\n" + rows("{t},{v},").replace(",\n", ',"see log\n', 1)
    ),
    "a last number cut": (600, PLAIN + "2024-03-14 16:00:00,20.11,5.25,10"),
    "long, with marks and more numbers": (
        600, "VarName,TimeString,VarValue,Validity\n"
        + rows("flow,{t},{a},1\nlevel,{t},{b},1\ntemp,{t},{c},1")
        + "$RT_OFF$,2024-03-14 16:00:03,0,2\n",
    ),
    "long, one tag misspelt": (
        600, "time,tag,value\n"
        + rows("{t},flow,{a}\n{t},level,{b}\n{t},temp,{c}").replace("flow", "FLOW.", 1),
    ),
}  # fmt: skip


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("mark", "end"), [(",", "\n"), ("\t", "\r\n"), (";", "\r")])
def test_layout(layout, mark, end):
    interval, text = LAYOUTS[layout]
    assert_whole(read(text.replace(",", mark).replace("\n", end)), interval)


@pytest.mark.parametrize(
    ("text", "advice", "options"),
    [
        (
            "time,tag,low,mean\n" + rows("{t},flow,0,{a}\n{t},level,1.5,{b}\n{t},temp,2,{c}"),
            "tag='tag', and value=",
            {"tag": "tag", "value": "mean"},
        ),
        (
            "device,low,mean,t_stamp\n"
            + rows("flow,0,{a},{unix}\nlevel,1.5,{b},{unix}.5\ntemp,2,{c},{unix}.75"),
            "tag='device', and value=",
            {"tag": "device", "value": "mean", "rate": 1 / 600},
        ),
    ],
)
def test_the_advice_of_a_refusal_works(text, advice, options):
    with pytest.raises(rw.DataError, match=advice):
        read(text)
    record = read(text, **options)
    assert (record.names, record.interval) == (NAMES, 600)
    assert_array_equal(record.frame["temp"].dropna(), VALUES[:, 2])


def test_header_names_the_line_of_the_names():
    text = "A title\nTime,FT101,LT102,TT103\n" + PLAIN
    assert_whole(read(text, header=3), 600)
    assert read(text, header=2).names == ("FT101", "LT102", "TT103")
    assert read("0,1,2\n" + rows("{v}"), header=False).values.shape == (97, 3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PLAIN + "\ntime,d,e,f\n" + rows("{t},{v}", start="2024-03-15"), "second table"),
        (HEAD + rows("{v}") + "\nd,e,f\n" + rows("{v}"), "second table"),
        (pd.DataFrame(VALUES.T, NAMES, range(1920, 2016)).to_csv(), "Transpose"),
        (pd.DataFrame(VALUES.T, NAMES, pd.date_range("2024", periods=96)).to_csv(), "Transpose"),
        (
            "updated,geo,TIME_PERIOD,OBS_VALUE,OBS_FLAG\n"
            + "".join(rows(f"2024-04-01,{geo},{{t.year}},{{a}},", "YS") for geo in ("AT", "BE")),
            "tag='geo'",
        ),
    ],
    ids=["timed", "untimed", "years across", "dates across", "one reading for each country"],
)
def test_a_table_that_cannot_be_read_names_the_cause(text, cause):
    with pytest.raises(rw.DataError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("head", "line"),
    [
        ("id,wave", lambda unit, row: f"{100 + unit},{row + 1}"),
        ("unit,cycle", lambda unit, row: f"{unit},{row}"),
        ("state,year", lambda unit, row: f"{3 * unit},{63 + row}"),
        ("country,year", lambda unit, row: f"{'ABC'[unit]}land,{1900 + 30 * unit + row}"),
        ("site,time", lambda unit, row: f"{'ABC'[unit]},2024-03-14 08:{row:02}:{unit:02}"),
        ("site,year", lambda unit, row: f"{'ABC'[unit]}{' .'[row == 9]},{1990 + row}"),
    ],
    ids=["waves", "cycles", "short years", "overlapping", "staggered", "misspelt"],
)
def test_records_one_after_another_are_not_spliced(head, line):
    cells = rows("{v}").splitlines(keepends=True)
    body = (f"{line(*divmod(number, 32))},{own}" for number, own in enumerate(cells))
    record = read(f"{head},{HEAD}" + "".join(body))
    assert (record.names, list(record.bounds)) == (NAMES, [0, 32, 64, 96])
    assert_array_equal(record.values, VALUES)


@pytest.mark.parametrize(
    ("rate", "size", "apart"), [(250, 10, 0), (256, 12, 2e-5), (128, 128, 2e-5)]
)
def test_rows_stamped_in_packets_are_evenly_sampled(rate, size, apart):
    rng, number = np.random.default_rng(0), np.arange(3000)
    stamps = (number // size + 1) * size / rate + rng.uniform(0, 0.02, 3000)[number // size]
    frame = pd.DataFrame(rng.normal(size=(3000, 2)), columns=["Fz", "Cz"])
    record = rw.read(frame.assign(Timestamp=1.7e9 + stamps + number % size * apart, n=number % 256))
    assert (record.rate, len(record.stretches)) == (pytest.approx(rate, 0.005), 1)
    assert_array_equal(record.values, frame)


@pytest.mark.parametrize("every", [2, 9])
def test_a_reading_between_the_rows_does_not_set_the_grid(every):
    late = np.arange(0, 95, every) + np.random.default_rng(0).uniform(0.1, 0.9, 95)[::every]
    lab = pd.DataFrame({"time [min]": late, "lab": np.cos(late)})
    frame = pd.DataFrame(VALUES, columns=NAMES).assign(**{"time [min]": np.arange(96.0)})
    both = pd.concat([frame, lab]).sort_values("time [min]", ignore_index=True)
    record = rw.read(both)
    assert record.interval == 60
    assert_array_equal(record.frame[list(NAMES)], VALUES)


def test_two_words_are_a_switch_unless_they_say_whose_row_it_is():
    spells = np.arange(96) // [[48], [9], [48]] % 2
    frame = pd.DataFrame({"flow": VALUES[:, 0]}, pd.date_range("2024", periods=96, freq="h"))
    words = {"pump": ("Heat", "Cool"), "way": ("Vor", "Zurück"), "Operator": ("Ann", "Joe")}
    for (name, pair), spell in zip(words.items(), spells, strict=True):
        frame[name] = np.take(pair, spell)
    record = rw.read(frame)
    assert record.names == ("flow", "pump", "way")
    assert_array_equal(record.values[:, 1:].T, [1 - spells[0], spells[1]])
    assert "Cool as 0 and Heat as 1" in record.notes[0]


@pytest.mark.parametrize("stamp", ["{t}", "{t:%Y-%m-%d %H:%M}"])
def test_readings_named_like_parts_of_a_date_are_kept(stamp):
    text = "time,HR,ms,temp\n" + rows(stamp + ",{c:.0f},{a:.0f},{b}", "15s")
    assert read(text).names == ("HR", "ms", "temp")


def test_infinity_among_the_first_rows():
    record = read(PLAIN.replace(f"{VALUES[0, 0]:.2f}", "inf", 1))
    assert np.isnan(record.values).sum() == 1


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", "Время,Расход,Давление,Уровень"),
        ("cp1250", "Čas,Průtok vody,Tlak páry,Teplota směsi"),
        ("cp1253", "Χρόνος,Ροή,Πίεση,Στάθμη"),
        ("shift_jis", "時刻,流量,圧力,温度"),
        ("gbk", "时间,流量,压力,温度"),
        ("cp1252", "t,T °C,m³/h,µS"),
    ],
)
def test_encodings_are_detected(encoding, names):
    record = read((names + "\n" + rows("{t},{v}")).encode(encoding))
    assert record.names == tuple(names.split(",")[1:])


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
def test_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[PLAIN], daemon=True).start()
    assert_whole(rw.read(pipe), 600)


def test_hidden_sheets_and_elapsed_days(tmp_path):
    book = Workbook()
    book.active.append(["Elapsed", *NAMES])
    for hours, row in enumerate(VALUES):
        book.active.append([pd.Timedelta(hours=hours).to_pytimedelta(), *row])
    hidden = book.create_sheet("Lookup")
    hidden.sheet_state = "hidden"
    for row in np.tile(VALUES, (2, 2)):
        hidden.append(list(row))
    book.save(tmp_path / "book.xlsx")
    assert_whole(record := rw.read(tmp_path / "book.xlsx"), 3600)
    assert "hidden sheets 'Lookup'" in record.notes[0]
    assert rw.read(tmp_path / "book.xlsx", sheet="Lookup").values.shape == (192, 6)


def test_matlab_matrices_and_structures(tmp_path):
    trials = np.empty(2, dtype=object)
    trials[:] = VALUES[:40].T, VALUES[40:].T
    labels = np.array(NAMES, dtype=object)
    for content, bounds in (
        ({"X": VALUES.T, "fs": 100, "labels": labels}, [0, 96]),
        ({"X": VALUES.reshape(2, 48, 3).T, "fs": 100, "labels": labels}, [0, 48, 96]),
        ({"X": VALUES.reshape(3, 32, 3).mT, "fs": 100, "labels": labels}, [0, 32, 64, 96]),
        ({"data": {"trial": trials, "label": labels, "fsample": 100}}, [0, 40, 96]),
        ({**dict(zip(NAMES, VALUES.T, strict=True)), "Fs": 100}, [0, 96]),
    ):
        scipy.io.savemat(tmp_path / "it.mat", content)
        record = rw.read(tmp_path / "it.mat")
        assert (record.names, record.rate, list(record.bounds)) == (NAMES, 100, bounds)
        assert_array_equal(record.values, VALUES)


def test_a_first_day_with_no_midnight():
    times = pd.date_range("2024-09-08 05:00", periods=96, freq="h", tz="America/Santiago")
    record = rw.read(pd.DataFrame(VALUES, times, NAMES))
    assert_whole(record, 3600)
    assert list(record.index) == list(times)
    assert_allclose(rw.read(record, resample="2h").values[1], VALUES[1:3].mean(axis=0))


def test_a_parquet_column_of_lists(tmp_path):
    frame = pd.DataFrame(VALUES, columns=NAMES).assign(spectrum=VALUES.tolist())
    frame.to_parquet(tmp_path / "it.parquet")
    assert_whole(record := rw.read(tmp_path / "it.parquet"), None)
    assert re.search("Left out.*'spectrum'", record.notes[0])


@pytest.mark.parametrize("turned", [False, True])
def test_xarray_dimensions_of_any_name(turned):
    times = pd.date_range("2024", periods=96, freq="h")
    cube = xr.DataArray(VALUES, {"valid": times, "probe": list(NAMES)})
    assert_whole(rw.read(cube.T if turned else cube), 3600)
    assert_whole(rw.read(cube.to_dataset("probe")), 3600)
