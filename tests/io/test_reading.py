"""Each way of saving a table gives the Record of the clean file, or says what is wrong."""

import bz2
import gzip
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from openpyxl import Workbook

import rootward as rw
from rootward.io import limits

NAMES = ("flow", "temp °C", "count")
TIMES = pd.date_range("2024-03-04 22:00", periods=40, freq="10min", name="time")
_random = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "flow": _random.normal(1500, 400, 40).round(2),
        "temp °C": _random.normal(0, 3, 40).round(3),
        "count": _random.integers(900, 3000, 40).astype(float),
    },
    index=TIMES,
)
TEXT = CLEAN.to_csv(lineterminator="\n")
HEADER, *LINES = TEXT.splitlines()
UNTIMED = CLEAN.to_csv(index=False, lineterminator="\n")


@pytest.fixture
def read(tmp_path):
    def save_and_read(content, name="plant.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return rw.read(path, **options)

    return save_and_read


def lines(*parts):
    return "\n".join(parts) + "\n"


def written(number, sep=",", frame=CLEAN):
    return frame.map(number).to_csv(sep=sep)


def german(value, decimals):
    return f"{value:,.{decimals}f}".translate(str.maketrans(",.", ".,"))


def dated(form):
    return CLEAN.to_csv(date_format=form)


def assert_clean(record, timed=True):
    assert record.names == NAMES
    assert_allclose(record.values, CLEAN, rtol=1e-14)
    assert list(record.bounds) == [0, 40]
    if timed:
        assert record.interval == 600
        assert list(record.index) == list(TIMES)


FORMS = {
    "clean": TEXT,
    "tabs": CLEAN.to_csv(sep="\t"),
    "bars": CLEAN.to_csv(sep="|"),
    "quoted": CLEAN.to_csv(quoting=1),
    "spaces after commas": TEXT.replace(",", ", "),
    "trailing separator": TEXT.replace("\n", ",\n"),
    "trailing separator in rows only": lines(HEADER, *(line + "," for line in LINES)),
    "trailing separator in header only": lines(HEADER + ",", *LINES),
    "windows line ends": TEXT.replace("\n", "\r\n"),
    "doubled line ends": "Title\r\r\n" + TEXT.replace("\n", "\r\r\n"),
    "mac line ends": TEXT.replace("\n", "\r"),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "utf-16": CLEAN.to_csv(sep="\t").encode("utf-16"),
    "windows-1252": TEXT.encode("cp1252"),
    "decimal commas": CLEAN.to_csv(sep=";", decimal=","),
    "quoted decimal commas": CLEAN.to_csv(decimal=","),
    "thousands commas": written(lambda value: f"{value:,}"),
    "thousands points": CLEAN.assign(
        flow=CLEAN["flow"].map(lambda value: german(value, 2)),
        count=CLEAN["count"].map(lambda value: german(value, 0)),
    ).to_csv(sep=";", decimal=","),
    "thousands apostrophes": written(lambda value: f"{value:,}".replace(",", "'"), ";"),
    "typographic minus": written(lambda value: str(value).replace("-", "−")),
    "bracketed negatives": written(lambda value: f"({-value})" if value < 0 else value),
    "units in cells": written(lambda value: f"{value} kg/h"),
    "titles": lines("Unit 3, east", "", "Exported,2024-03-06 08:00", "Rows,40", "", TEXT),
    "currency in cells": written(lambda value: f"${value:,}".replace("$-", "-$")),
    "padded titles": lines("Unit 3,,,", "2024-03-06,,,", ",,,", TEXT),
    "title as wide as the table": lines("Plant,North,Unit,Three", "", TEXT),
    "title with a line break": lines('"Unit 3\neast",,,', TEXT),
    "many titles": lines(*(f"# setting {number}: {number * 1.5}" for number in range(90)), TEXT),
    "separator line": "sep=;\n" + CLEAN.to_csv(sep=";"),
    "group row": lines(",Feed,,Product", TEXT),
    "description row": lines(HEADER, "Description,Feed flow,Top tray,Bottles", *LINES),
    "limit rows": lines(HEADER, "Low,0,-10,0", "High,4000,10,5000", *LINES),
    "blank rows": lines(HEADER, "", *LINES[:9], ",,,", "  ", *LINES[9:], "", ",,,"),
    "header repeated": lines(HEADER, *LINES[:9], HEADER, *LINES[9:]),
    "footer": lines(TEXT, "Total,1,2,3", "Average,1,2,3", "", "End of report"),
    "last line cut short": TEXT + "2024-03-05 04:40:00,15",
    "totals with no label": TEXT + ",1,2,3\n",
    "row numbers": CLEAN.reset_index().to_csv(),
    "other dates and clocks": CLEAN.assign(calibrated="2023-01-05", seconds=np.arange(40) ** 1.1)
    .reset_index()[["calibrated", "flow", "time", "temp °C", "count", "seconds"]]
    .to_csv(index=False),
    "spaces": lines('time flow "temp °C" count', *(line.replace(",", "  ") for line in LINES)),
    "text column": CLEAN.assign(operator=["Ann, B", "C\nD"] * 20).to_csv(),
    "newest first": CLEAN[::-1].to_csv(),
    "shuffled": CLEAN.sample(frac=1, random_state=0).to_csv(),
    "overlapping exports": lines(HEADER, *LINES[:30], *LINES[15:]),
    "every row twice": lines(HEADER, *np.repeat(LINES, 2)),
    "date and time apart": "date," + dated("%d/%m/%Y@%H:%M").replace("@", ","),
    "day first": dated("%d/%m/%Y %H:%M"),
    "month first": dated("%m/%d/%Y %I:%M:%S %p"),
    "dotted": dated("%d.%m.%Y %H:%M:%S,%f"),
    "short year": dated("%d.%m.%y %H:%M"),
    "short year, month first": dated("%m/%d/%y %H:%M"),
    "month name": dated("%d-%b-%y %H:%M:%S"),
    "month name first": dated("%b %d, %Y %H:%M"),
    "year first": dated("%Y/%m/%d %H:%M"),
    "short year first": dated("%y-%m-%d %H:%M"),
    "zone abbreviation": dated("%Y-%m-%d %H:%M:%S CET"),
    "dotted time": dated("%d.%m.%Y %H.%M.%S"),
    "colon before the time": dated("%d%b%Y:%H:%M:%S"),
    "colon before milliseconds": dated("%d/%m/%Y %H:%M:%S:000"),
    "file-name stamps": dated("%Y-%m-%d_%H-%M-%S"),
    "compact file-name stamps": dated("%Y%m%d_%H%M%S"),
    "time before date": dated("%H:%M:%S %d/%m/%Y"),
    "compact": dated("%Y%m%d %H%M%S"),
    "digits only": dated("%Y%m%d%H%M%S"),
    "midnight as 24:00": dated("%d/%m/%Y %H:%M").replace("05/03/2024 00:00", "04/03/2024 24:00"),
    "midnight as 24:00, ISO": dated("%Y-%m-%dT%H:%M").replace("05T00:00", "04T24:00"),
    "midnight without a time": dated("%d/%m/%Y %H:%M").replace(" 00:00,", ","),
    "day numbers": CLEAN.set_axis(
        ((TIMES - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)).round(5)
    ).to_csv(),
    "calendar columns": CLEAN.assign(
        Year=TIMES.year, Month=TIMES.month, Day=TIMES.day, Hour=TIMES.hour, Minute=TIMES.minute
    ).to_csv(index=False),
    "long": CLEAN.melt(var_name="tag", ignore_index=False).to_csv(),
    "long, by time": CLEAN.stack().rename_axis(["time", "TagName"]).rename("Value").to_csv(),
    "long, other names": CLEAN.stack().rename_axis(["Zeit", "Was"]).rename("Zahl").to_csv(),
    "long, newest first": CLEAN[::-1].stack().rename_axis(["time", "tag"]).rename("value").to_csv(),
    "a time column for each tag": pd.concat(
        [CLEAN[[name]].reset_index() for name in NAMES], axis=1
    ).to_csv(index=False),
}
UNTIMED_FORMS = {
    "spaces": CLEAN.rename(columns=lambda name: f'"{name}"').to_string(index=False),
    "titles": lines("Rows,40", "Gain,2.5", UNTIMED),
    "blank rows": lines(*UNTIMED.splitlines()[:9], ",,", *UNTIMED.splitlines()[9:], ",,"),
    "totals below a blank row": UNTIMED + ",,\nTotal,2,3\n,,\n",
    "totals": UNTIMED + "Total,2,3\n",
    "remark": UNTIMED + "Exported by the historian,,\n",
    "row numbers": CLEAN.reset_index(drop=True).to_csv(),
    "row names as R writes them": lines(
        UNTIMED.splitlines()[0], *CLEAN.reset_index(drop=True).to_csv().splitlines()[1:]
    ),
    "long, by sample": CLEAN.reset_index(drop=True)
    .rename_axis("sample")
    .melt(var_name="channel", ignore_index=False)
    .to_csv(),
    "counter of any name": CLEAN.assign(tick=range(500, 900, 10)).to_csv(index=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_form(read, form):
    assert_clean(read(FORMS[form]))


@pytest.mark.parametrize("form", UNTIMED_FORMS)
def test_form_without_times(read, form):
    assert_clean(read(UNTIMED_FORMS[form]), timed=False)


def test_clean_file_has_no_notes(read):
    assert read(TEXT).notes == ()


def test_compressed(read):
    assert_clean(read(gzip.compress(TEXT.encode("utf-16")), "plant.CSV.GZ"))
    assert_clean(read(bz2.compress(TEXT.encode()), "plant.csv.bz2"))


@pytest.mark.parametrize("sep", [",", "\t", " "])
def test_no_header(read, sep):
    record = read(CLEAN.to_csv(header=False, index=False, sep=sep))
    assert record.names == ("x0", "x1", "x2")
    assert_array_equal(record.values, CLEAN)


def test_numbers_as_names(read):
    assert read(pd.DataFrame(CLEAN.to_numpy()).to_csv(index=False)).names == ("0", "1", "2")
    assert read(lines("time,101,102,103", *LINES)).names == ("101", "102", "103")


def test_units_row(read):
    record = read(lines(HEADER, ",m3/h,[°C],", *LINES))
    assert_clean(record)
    assert record.units == {"flow": "m3/h", "temp °C": "°C"}


def test_group_row_tells_repeated_names_apart(read):
    record = read(lines(",Pump 1,,Pump 2", "time,flow,head,flow", *LINES))
    assert record.names == ("Pump 1 flow", "head", "Pump 2 flow")


@pytest.mark.parametrize(
    "word", ["Bad", "Bad Data", "I/O Timeout", "NULL", "NAN", "#N/A", "Kaputt"]
)
@pytest.mark.parametrize("dialect", [{}, {"sep": ";", "decimal": ","}, {"index": False}])
def test_status_words_are_counted_gaps(read, word, dialect):
    holed = CLEAN.copy()
    holed.iloc[0], holed.iloc[5:30, 1], holed.iloc[-1, 0] = np.nan, np.nan, np.nan
    if word == "Kaputt" and "index" in dialect:
        holed.iloc[0] = CLEAN.iloc[0]  # with no time, a row of unknown words is a heading
    record = read(holed.to_csv(na_rep=word, **dialect))
    assert_array_equal(record.values, holed)
    assert f"Read {holed.isna().sum().sum()} " in " ".join(record.notes)


def test_status_words_in_a_large_file(read):
    values = np.random.default_rng(0).normal(size=(25_000, 10))
    values[::7, 3] = np.nan
    frame = pd.DataFrame(values, pd.date_range("2024", periods=len(values), freq="s"))
    record = read(frame.to_csv(na_rep="I/O Timeout") + "2024-01-01 06:56:40" + ",Kaputt" * 10)
    assert_array_equal(record.values, np.r_[values, np.full((1, 10), np.nan)])
    assert all(part in " ".join(record.notes) for part in ("'I/O Timeout'", "3,572", "'Kaputt'"))


def test_short_rows_end_in_gaps(read):
    record = read(lines(HEADER, *LINES[:5], LINES[5].rsplit(",", 1)[0], *LINES[6:]))
    assert_array_equal(record.values[5], [*CLEAN.iloc[5, :2], np.nan])
    assert_array_equal(record.values[6:], CLEAN[6:])


@pytest.mark.parametrize("scattered", [True, False])
def test_rows_of_missing_readings_are_not_spliced_out(read, scattered):
    holed = CLEAN.mask(np.eye(40, 3, -5, dtype=bool) & scattered)
    holed.iloc[20 : 21 if scattered else 25] = np.nan
    assert_array_equal(read(holed.to_csv(index=False)).values, holed)


def test_empty_column_is_kept(read):
    assert read(CLEAN[["flow"]].assign(spare=np.nan).to_csv()).names == ("flow", "spare")


def test_switch_words(read):
    record = read(CLEAN.assign(pump=["On", "OFF", "Bad", "on"] * 10).to_csv())
    assert_array_equal(record.frame["pump"][:4], [1, 0, np.nan, 1])


def test_doubtful_comma_needs_the_option(read):
    text = lines("a\tb", "1,234\t5,678", "2,345\t9,100", "7,000\t3,141")
    with pytest.raises(rw.DataError, match=r"'a' holds '1,234'.*decimal="):
        read(text)
    assert read(text, decimal=",").values[0, 0] == 1.234
    assert read(text, decimal=".").values[0, 0] == 1234


def test_doubtful_date_is_noted_and_can_be_settled(read):
    text = CLEAN[:10].to_csv(date_format="%d/%m/%Y %H:%M")
    assert "dayfirst=True" in read(text).notes[0]
    assert list(read(text, dayfirst=True).index) == list(TIMES[:10])


def test_other_encoding(read):
    assert read(lines("время,а,б,в", *LINES).encode("cp1251"), encoding="cp1251").names[0] == "а"


def test_columns_by_name_or_pattern(read):
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 30)), TIMES).add_prefix("FT")
    record = read(wide.to_csv(), columns=["FT2?", "FT3"])
    assert record.names == ("FT3", *(f"FT{number}" for number in range(20, 30)))
    assert record.interval == 600
    assert read(FORMS["long"], columns=["flow", "c*"]).names == ("flow", "count")
    with pytest.raises(rw.DataError, match="Did you mean 'flow'"):
        read(TEXT, columns=["flwo"])


def test_several_files_are_trials(tmp_path):
    CLEAN[:25].to_csv(tmp_path / "a.csv")
    CLEAN[25:].iloc[:, ::-1].to_excel(tmp_path / "b.xlsx")
    record = rw.read([tmp_path / "a.csv", str(tmp_path / "b.xlsx")])
    assert list(record.bounds) == [0, 25, 40]
    assert_array_equal(record.values, CLEAN)


def test_workbook(tmp_path):
    book = Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in ([], [None, "Unit 3"], [None, "date", "time", *NAMES], [None] * 3 + ["t/h", "K"]):
        sheet.append(row)
    for number, (time, (flow, *rest)) in enumerate(CLEAN.iterrows()):
        sheet.append(
            [None, time.date(), time.time(), german(flow, 2) if number % 2 else flow, *rest]
        )
    sheet.append([None, "Total", None, 1, 2, 3])
    book.save(tmp_path / "plant.xlsx")
    record = rw.read(tmp_path / "plant.xlsx")
    assert_clean(record)
    assert record.units == {"flow": "t/h", "temp °C": "K"}
    with pytest.raises(rw.DataError, match="no rows of numbers"):
        rw.read(tmp_path / "plant.xlsx", sheet="Sheet")


def test_parquet_and_numpy(tmp_path):
    CLEAN.to_parquet(tmp_path / "plant.parquet")
    assert_clean(rw.read(tmp_path / "plant.parquet"))
    np.savez(tmp_path / "plant.npz", time=TIMES.to_numpy(), **CLEAN)
    assert_clean(rw.read(tmp_path / "plant.npz"))
    np.save(tmp_path / "trials.npy", CLEAN.to_numpy().reshape(2, 20, 3))
    record = rw.read(tmp_path / "trials.npy")
    assert list(record.bounds) == [0, 20, 40]
    assert_array_equal(record.values, CLEAN)


def test_pickled_array_is_not_loaded(tmp_path):
    np.save(tmp_path / "objects.npy", CLEAN.to_numpy(dtype=object))
    with pytest.raises(rw.DataError, match="cannot be read"):
        rw.read(tmp_path / "objects.npy")


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "empty"),
        (HEADER, "a.csv", "no rows of numbers"),
        (bytes(range(256)) * 9, "a.csv", "not text"),
        (gzip.compress(TEXT.encode())[:-99], "a.csv.gz", "whole"),
        (TEXT, "a.xlsx", "kind that its name says"),
        (TEXT, "a.parquet", "kind that its name says"),
        (TEXT, "a.npz", "kind that its name says"),
        (TEXT, "a.mat", "kind that its name says"),
        (TEXT, "a.h5", "not read"),
        (lines(HEADER, *LINES, LINES[0] + ",7"), "a.csv", "more cells"),
        (lines(HEADER, *(line.replace(".", ",") for line in LINES)), "a.csv", "more cells"),
        (
            lines("time,a,b", *(f"shift {n},{n % 3},{n % 5}" for n in range(9))),
            "a.csv",
            "time=False",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_refusals_name_the_file_and_the_cause(read, content, name, message):
    with pytest.raises(rw.DataError, match=f"{re.escape(name)}.*{message}"):
        read(content, name)


def test_missing_file(tmp_path):
    with pytest.raises(rw.DataError, match="does not exist"):
        rw.read(tmp_path / "absent.csv")


def test_limits(read, tmp_path, monkeypatch):
    with pytest.raises(rw.DataError, match="20,000,000 rows"):
        read(gzip.compress(b"a,b\n") + gzip.compress(b"1,2\n" * 10**6, 1) * 21, "a.csv.gz")
    with pytest.raises(rw.DataError, match="line of more than"):
        read(gzip.compress(TEXT.encode() * 20 + b"1" * 10**7, 1), "a.csv.gz")
    with pytest.raises(rw.DataError, match="20,001 columns"):
        read(lines(*[",".join(["1.5"] * 20_001)] * 3))

    book = Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "stray.xlsx")
    with pytest.raises(rw.DataError, match="stray cells"):
        rw.read(tmp_path / "stray.xlsx")
    with zipfile.ZipFile(tmp_path / "large.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 10**6)
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 10**5)
    with pytest.raises(rw.DataError, match="unpacks to more"):
        rw.read(tmp_path / "large.xlsx")


@pytest.mark.parametrize(
    ("name", "shape", "interval", "parsing"),
    [
        ("flow_loop_null", (1999, 2), 60, {}),
        ("pronto_minute_stamps", (1999, 21), 1, {}),
        ("skab_valve1_0", (1200, 10), 1, {"sep": ";"}),
        ("toa5_units", (1996, 36), 600, {"skiprows": [0, 2, 3], "na_values": "NAN"}),
    ],
)
def test_real_exports(shared, name, shape, interval, parsing):
    path = shared / "data" / "exports" / f"{name}.csv"
    record = rw.read(path)
    assert (record.values.shape, record.interval) == (shape, interval)
    raw = pd.read_csv(path, **parsing).rename(columns=lambda name: " ".join(name.split()))
    raw = raw.sort_values("id") if "id" in raw else raw
    assert_allclose(record.frame.dropna(how="all"), raw[list(record.names)], rtol=1e-12)


def test_units_in_names_are_kept(read):
    names = ["duty [MW]", "top (°C)", "x[0]", "top (raw)"]
    record = read(CLEAN.assign(raw=CLEAN["flow"] ** 2).set_axis(names, axis=1).to_csv())
    assert record.names == tuple(names)
    assert record.units == {"duty [MW]": "MW", "top (°C)": "°C"}


def test_elapsed_time_as_pandas_writes_it(read):
    record = read(CLEAN.set_axis((TIMES - TIMES[0]) * 6).to_csv())
    assert_clean(record, timed=False)
    assert record.interval == 3600


def test_long_table_with_its_own_names_and_more_text(read):
    long = CLEAN.reset_index().melt("time", var_name="PV", value_name="Avg")
    assert_clean(read(long.assign(Status="OK", Area="North").to_csv(index=False)))
