import numpy as np
import pandas as pd
import pytest

import rootward as rw
from rootward.data.spans import rows_of

VALUES = np.random.default_rng(0).normal(size=(60, 2))
TIMES = pd.date_range("2024-01-01 08:00", periods=60, freq="min")
FRAME = pd.DataFrame(VALUES, TIMES)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize(
    ("span", "rows"),
    [
        ((10, 20), slice(10, 20)),
        (("10", "20"), slice(10, 20)),
        ((np.int64(10), None), slice(10, 60)),
        ((10, 99), slice(10, 60)),
        ((TIMES[10], TIMES[20]), slice(10, 20)),
        (("2024-01-01 08:09:30", "2024-01-02"), slice(10, 60)),
        ((None, "8:20"), slice(0, 20)),
    ],
)
def test_rows_and_times(span, rows, zone):
    assert rows_of(rw.read(FRAME.tz_localize(zone)), span, "event") == rows


def test_row_numbers_count_the_inputs_rows():
    assert rows_of(rw.read(FRAME.drop(TIMES[5:8])), (10, 20), "event") == slice(13, 23)
    assert rows_of(rw.read(FRAME[::-1]), (0, 10), "event") == slice(50, 60)


def test_elapsed_times():
    for index in (pd.Index(np.arange(60) / 2, name="time_s"), (TIMES - TIMES[0]) / 120):
        assert rows_of(rw.read(FRAME.set_axis(index)), (5.0, 10.0), "event") == slice(10, 20)


@pytest.mark.parametrize(
    ("data", "span", "message"),
    [
        (FRAME, 5, "start, stop"),
        (FRAME, (20, 10), "stop after the start"),
        (FRAME, (60, 70), "60 rows"),
        (FRAME, ("01/01/2024", None), "2024-01-31"),
        (FRAME, (3, "2024-01-02"), "both ends"),
        (FRAME, ("2025-01-01", None), "runs from 2024-01-01"),
        ([FRAME, FRAME], ("08:10", "08:20"), "several trials"),
        (VALUES, ("2024-01-01", None), "no dates"),
    ],
)
def test_bad_spans(data, span, message):
    with pytest.raises(rw.DataError, match=f"event.*{message}"):
        rows_of(rw.read(data), span, "event")
