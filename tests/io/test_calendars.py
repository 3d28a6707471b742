import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import rootward as rw

DAY = 86_400


def readings(times):
    values = np.random.default_rng(0).normal(size=(len(times), 2))
    return pd.DataFrame(values, index=times, columns=["a", "b"])


@pytest.mark.parametrize("week", ["Mon Tue Wed Thu Fri", "Sun Mon Tue Wed Thu", "1111110"])
@pytest.mark.parametrize("holidays", [[], [7, 40, 41, 150]])
@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_business_days_follow_one_another(week, holidays, zone):
    days = pd.bdate_range("2021-01-04", periods=200, freq="C", weekmask=week, tz=zone)
    frame = readings(days.delete(holidays))
    for data in frame, frame[::-1], frame.melt(var_name="tag", ignore_index=False):
        record = rw.read(data)
        assert_array_equal(record.values, frame)
        assert list(record.index) == list(frame.index)
        assert (record.interval, len(record.stretches)) == (DAY, 1)
        assert "business days" in " ".join(record.notes)


def test_weeks_missing_from_business_days_are_gaps():
    frame = readings(pd.bdate_range("2021-01-04", periods=200))
    record = rw.read(frame.drop(frame.index[50:65]))
    frame.iloc[50:65] = np.nan
    assert_array_equal(record.values, frame)
    assert list(record.index) == list(frame.index)


@pytest.mark.parametrize(
    ("step", "opens", "closes", "stretches"),
    [
        ("1h", 9, 17, 30),
        ("30min", 8, 18, 30),
        ("2h", 6, 20, 30),
        ("1h", 0, 24, 6),
        ("6h", 0, 24, 6),
    ],
)
def test_closed_hours_part_stretches(step, opens, closes, stretches):
    times = pd.date_range("2024-03-04", "2024-04-13", freq=step)
    frame = readings(times[(times.day_of_week < 5) & (times.hour >= opens) & (times.hour < closes)])
    for data in frame, frame.melt(var_name="tag", ignore_index=False):
        record = rw.read(data)
        assert_array_equal(record.values, frame)
        assert list(record.index) == list(frame.index)
        assert (record.interval, len(record.stretches)) == (pd.Timedelta(step).seconds, stretches)


@pytest.mark.parametrize(
    ("freq", "months"),
    [("MS", 1), ("ME", 1), ("BME", 1), ("WOM-3FRI", 1), ("QS", 3), ("BQE", 3), ("YS", 12)],
)
def test_one_row_a_period(freq, months):
    frame = readings(pd.date_range("1950", periods=90, freq=freq))
    record = rw.read(frame)
    assert_array_equal(record.values, frame)
    assert list(record.index) == list(frame.index)
    assert record.interval == months * 365.25 * DAY / 12
    holed = rw.read(frame.drop(frame.index[20:43]))
    assert list(holed.index.to_period("M")) == list(frame.index.to_period("M"))
    assert np.isnan(holed.values[20:43]).all()


@pytest.mark.parametrize(
    ("freq", "form"),
    [
        ("Q", "%YQ%q"),
        ("Q", "Q%q %Y"),
        ("M", "%YM%m"),
        ("M", "%b %Y"),
        ("M", "%m/%Y"),
        ("M", "%Y-%m"),
    ],
)
def test_periods_as_text(freq, form):
    periods = pd.period_range("2001", periods=30, freq=freq)
    assert list(rw.read(readings(periods.strftime(form))).index) == list(periods.to_timestamp())


def test_periods_in_columns():
    months = pd.date_range("2001", periods=36, freq="MS")
    frame = readings(range(36)).assign(Year=months.year, Month=months.month_name())
    assert list(rw.read(frame).index) == list(months)


PANEL = readings(
    pd.MultiIndex.from_product([range(1995, 2005), list("pqrs")], names=["year", "country"])
)
BY_COUNTRY = PANEL.swaplevel().sort_index()


@pytest.mark.parametrize(
    "data",
    [
        PANEL,
        BY_COUNTRY,
        PANEL.rename_axis([None, None]),
        PANEL.rename_axis(["wave", "country"]),
        PANEL.rename(index=dict(zip("pqrs", range(4), strict=True))),
        BY_COUNTRY.reset_index(),
        BY_COUNTRY.reset_index("year"),
        PANEL.reset_index("year"),
        BY_COUNTRY.reset_index().assign(country=np.repeat([4, 8, 12, 31], 10)),
    ],
)
def test_a_panel_is_trials(data):
    record = rw.read(data)
    assert_array_equal(record.values, BY_COUNTRY)
    assert list(record.bounds) == [0, 10, 20, 30, 40]


@pytest.mark.parametrize("country", [list("pqrs") * 10, [4, 8, 12, 31] * 10])
@pytest.mark.parametrize("shuffled", [False, True])
def test_an_interleaved_panel_asks_for_its_trials(country, shuffled):
    panel = PANEL.reset_index().assign(country=country)
    panel = panel.sample(frac=1, random_state=0) if shuffled else panel
    with pytest.raises(rw.DataError, match="trial='country'"):
        rw.read(panel)
    assert list(rw.read(panel, trial="country").bounds) == [0, 10, 20, 30, 40]
