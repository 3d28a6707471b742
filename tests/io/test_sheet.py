import numpy as np
import pandas as pd
import pytest

import rootward as rw
from rootward.data.loops import loops_of
from rootward.data.wiring import possible_links

SHEET = pd.DataFrame(
    {
        "Tag Name": ["fc1", "TI2", "elsewhere"],
        "Description": ["Feed, crude", "Top température", "Not in the data"],
        "Eng Units": ["t/h", "°C", None],
        "Role": [None, "Input", None],
        "Owner": ["a", "b", "c"],
    }
)
DESCRIBED = {"FC1.PV": "Feed, crude", "FC1.OP": "Feed, crude, output", "TI2": "Top température"}


def noise(*names):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(60, len(names))), columns=names)


def saved(path, kind):
    if kind == "xlsx":
        SHEET.to_excel(path := path / "tags.xlsx", index=False, startrow=2)
        return path
    mark, encoding = kind
    SHEET.to_csv(path := path / "tags.csv", index=False, sep=mark, encoding=encoding)
    return path


@pytest.mark.parametrize(
    "kind", ["frame", "indexed", "xlsx", (",", "utf-8-sig"), (";", "cp1252"), ("\t", "utf-16")]
)
def test_a_sheet_reads_alike_however_it_is_saved(kind, tmp_path):
    frames = {"frame": SHEET, "indexed": SHEET.set_index("Tag Name").rename_axis(None)}
    tags = frames[kind] if kind in frames else saved(tmp_path, kind)
    record = rw.read(noise("FC1.PV", "FC1.OP", "TI2", "other"), tags=tags)
    assert record.descriptions == DESCRIBED
    assert record.units == {"FC1.PV": "t/h", "TI2": "°C"}
    assert [record.tags[name].role for name in record.names] == ["pv", "op", "input", ""]
    assert "no row for 1 tag: 'other'" in record.notes[-1]


@pytest.mark.parametrize(
    ("tags", "words"),
    [
        ({"a": {"role": "valve"}}, "gives 'a' the role 'valve'. Use one of pv"),
        ({"x": "Flow"}, "names none of the variables"),
        ({"a": {"upstream": "feeds"}, "b": {"area": "feed"}}, "of 'a' names 'feeds'.*'feed'"),
        (pd.DataFrame({"tag": ["a", "A"], "unit": ["m", "s"]}), "two rows for 'A'"),
        (pd.DataFrame({"tag": ["a"], "remark": ["m"]}), "is headed tag, remark"),
        (pd.DataFrame({"unit": ["m"]}), "a column of tags"),
        ("absent.csv", "Cannot read the tag sheet 'absent.csv'"),
        (3, "tags is a int"),
    ],
)
def test_a_bad_sheet_is_refused_with_its_cause(tags, words):
    with pytest.raises(rw.DataError, match=words):
        rw.read(noise("a", "b"), tags=tags)


def test_nothing_drives_what_lies_upstream_but_through_a_recycle_or_its_own_loop():
    tags = {
        "a": {"area": "feed"},
        "a2": {"area": "feed", "role": "op", "loop": "L"},
        "absent": {"area": "middle", "upstream": "feed"},
        "b": {"area": "end", "upstream": "middle"},
        "b2": {"area": "end", "role": "pv", "loop": "L"},
        "r1": {"upstream": "r2; b"},
        "r2": {"upstream": ["r1"]},
    }
    record = rw.read(noise("a", "a2", "b", "b2", "r1", "r2", "free"), tags=tags)
    ruled_out = {
        (record.names[s], record.names[t]) for t, s in np.argwhere(~possible_links(record))
    }
    expected = {(s, t) for s in ("b", "b2", "r1", "r2") for t in ("a", "a2")}
    assert ruled_out == expected - {("b2", "a2")} | {("r1", "b"), ("r2", "b")}


def test_names_pair_only_beside_another_tag_of_their_loop():
    names = (
        "FC1.PV",
        "fc1.sp",
        "FC1.MV",
        "U/TC2/PV.CV",
        "U/TC2/OUT.CV",
        "TI3.PV",
        "air_out",
        "air_co",
    )
    loops = loops_of(rw.read(noise(*names)))
    assert [(it.name, it.pv, it.sp, it.op) for it in loops] == [
        ("FC1", 0, 1, 2),
        ("U/TC2", 3, None, 4),
    ]


@pytest.mark.parametrize(
    "rows",
    [
        ",Feed flow,Top temperature\n,t/h,degC",
        ",t/h,degC\n,Feed flow,Top temperature",
        "Description,Feed flow,Top temperature\nUnits,t/h,degC",
    ],
)
def test_descriptions_come_from_a_row_under_the_header(rows, tmp_path):
    body = noise("a", "b").set_index(pd.date_range("2024-01-01", periods=60, freq="min"))
    (path := tmp_path / "a.csv").write_text(f"time,FI1,TI2\n{rows}\n{body.to_csv(header=False)}")
    record = rw.read(path)
    assert record.descriptions == {"FI1": "Feed flow", "TI2": "Top temperature"}
    assert (record.units, record.notes) == ({"FI1": "t/h", "TI2": "degC"}, ())
    assert rw.granger([path, path], tags={"FI1": "Crude"}).descriptions == {
        "FI1": "Crude",
        "TI2": "Top temperature",
    }


def test_descriptions_come_from_a_column_of_a_long_table():
    wide = noise("a", "b").assign(time=pd.date_range("2024-01-01", periods=60, freq="min"))
    long = wide.melt("time", var_name="tag")
    long["description"] = long["tag"].map({"a": "Feed", "b": "Product"})
    assert rw.read(long).descriptions == {"a": "Feed", "b": "Product"}
