import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import rootward as rw
from rootward.data.record import Record


@pytest.fixture(scope="module")
def found():
    rows = np.arange(1001)
    tags = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(7, 1001)))
    frame = pd.DataFrame(
        tags.T, columns=["clean", "gappy", "spiky", "frozen", "lab", "slow", "<v>"]
    )
    frame.loc[100:119, "gappy"] = np.nan
    frame.loc[[50, 400, 403], "spiky"] += [15, -20, 30]
    frame.loc[600:699, "frozen"] = 0.25
    frame["lab"] = frame["lab"].to_numpy()[rows // 5 * 5]
    frame["slow"] = np.interp(rows, rows[::10], frame["slow"][::10])
    frame["<v>"] = frame["<v>"].clip(upper=1.0)
    frame = frame.assign(fahrenheit=1.8 * frame["clean"] + 32, spare=0.0)
    record = Record(
        values=frame.to_numpy(),
        names=tuple(frame.columns),
        index=pd.date_range("2024-05-01", periods=1001, freq="min"),
        bounds=np.array([0, 1001]),
        interval=60.0,
        units={"clean": "°C"},
        notes=("From the reader.",),
    )
    return rw.inspect(record)


def test_each_fault_is_counted_for_its_tag_alone(found):
    counts = found.table[["gaps", "spikes", "flat", "clipped", "held", "interpolated"]].stack()
    counts = counts[counts > 0].to_dict()
    assert counts.pop(("<v>", "clipped")) > 100
    assert counts == {
        ("gappy", "gaps"): 20,
        ("spiky", "spikes"): 3,
        ("frozen", "flat"): 100,
        ("lab", "held"): 800,
        ("slow", "interpolated"): 900,
        ("spare", "flat"): 1001,
    }


def test_tags_set_aside_have_their_reason(found):
    aside = found.table.loc[~found.table["used"], "remark"]
    assert aside.to_dict() == {"fahrenheit": "copy of clean", "spare": "constant"}


def test_it_says_what_was_read(found):
    assert found.summary.startswith("9 variables by 1,001 rows, every 60 s, from 2024-05-01")
    assert found.table.loc["clean", "unit"] == "°C"
    assert found.notes[0] == "From the reader."
    assert "frozen (2024-05-01 10:00:00 to 2024-05-01 11:39:00)" in repr(found)


def test_names_stay_text_in_a_notebook(found):
    assert "<v>" not in found._repr_html_()
    assert "&lt;v&gt;" in found._repr_html_()


def test_data_that_estimators_refuse_is_still_described():
    wide = rw.inspect(np.random.default_rng(0).normal(size=(10, 200)))
    assert len(wide.table) == 200
    assert any("transpose" in note for note in wide.notes)
    assert not rw.inspect(np.ones((50, 2))).table["used"].any()
