"""What the page is given. test_page.py has what it does with it."""

import json
import re
from base64 import b64decode
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import rootward as rw
from rootward.views import charts, report


def data_of(result):
    page = report.page(result)
    return json.loads(re.search('<script id="data"[^>]*>(.*?)</script>', page)[1])


def unpacked(data, packed):
    stored = np.frombuffer(
        b64decode(data["arrays"][packed["at"]]), "<u4" if "whole" in packed else "<f4"
    )
    return packed.get("zero", 0) + packed.get("unit", 1) * stored.astype(float)


def trend(data, tag):
    strip = data["trends"]["strips"][str(tag)]
    times = pd.to_datetime(unpacked(data, strip["x"]).round(), unit="ms")
    return pd.Series(unpacked(data, strip["y"]), times)


def test_every_kind_of_result_has_a_page_with_all_its_variables(example, kind):
    found = [it["name"] for it in data_of(example(kind))["tags"]]
    assert found == list(map(str, example(kind).variables))


def test_an_unstable_fit_says_why_it_has_no_spectra(example):
    system = rw.LinearSystem.from_var([1.01 * np.eye(4)], np.eye(4))
    assert "not stable" in report.page(replace(example("state-space"), systems=(system,)))


def test_what_happened_is_the_readings_whatever_the_model_estimates(example):
    found = example("diagnosis")
    (chart,) = charts.contributions(replace(found, expected=found.expected - 5))
    np.testing.assert_array_equal(chart.lines[0].y, found.data[found.target][350:])


@pytest.mark.parametrize(("level", "size"), [(1e9, 1e-2), (0, 1e-40), (0, 1e60)])
def test_readings_of_any_size_keep_their_shape(example, level, size):
    found = example("diagnosis")
    drawn = trend(data_of(replace(found, data=level + size * found.data, outliers=None)), 0)
    np.testing.assert_allclose((drawn - level) / size, found.data.iloc[:, 0], atol=1e-4)


def test_a_long_record_keeps_its_extremes_and_every_row_of_its_event_in_a_bounded_page(example):
    found, rng, rows = example("diagnosis"), np.random.default_rng(0), 525_600
    names = [*found.variables, *(f"T{at}" for at in range(196))]
    column = np.where(rng.random(rows) < 0.001, np.nan, rng.standard_normal(rows))
    column[123_456] = 99
    times = pd.date_range("2023-01-01", periods=rows, freq="min")
    # Each variable is the same column, shifted: the test's memory stays small.
    shifted = np.lib.stride_tricks.sliding_window_view(np.r_[column, column[:199]], rows).T
    data = pd.DataFrame(shifted, times, names, copy=False)
    long = replace(found, variables=tuple(names), data=data, outliers=None, contributions=None)
    packed = data_of(replace(long, event=(400_000, 400_060), baseline=None))
    assert len(json.dumps(packed)) < 9e6
    for tag in (0, 199):
        drawn, given = trend(packed, tag).dropna(), data[names[tag]].dropna()
        np.testing.assert_allclose(drawn, given[drawn.index], rtol=1e-6)
        assert drawn.idxmax() == given.idxmax()
        assert given[times[399_980] : times[400_060]].index.isin(drawn.index).all()


def test_the_modes_of_the_whole_record_are_told_from_those_of_the_baseline(example):
    assert "Modes, event included" in report.page(example("investigation"))


def test_a_curved_link_has_its_curve_in_the_page_and_in_a_plot():
    values = np.random.default_rng(0).standard_normal((1500, 3))
    values[1:, 1] += values[:-1, 0] ** 2
    result = rw.discover(values, lags=1, modes=1)
    data = data_of(result)
    ((_, chart),) = data["chartsOfLink"][str(data["pairs"].index([0, 1]))]
    x, y = (unpacked(data, data["charts"][chart]["lines"][0][it]) for it in "xy")
    np.testing.assert_allclose(y[abs(x) < 2], x[abs(x) < 2] ** 2, atol=0.5)
    np.testing.assert_allclose(result.plot("responses").axes[0].lines[0].get_ydata(), y, rtol=1e-5)
    pyplot.close()


def test_major_links_lead_and_the_rest_are_counted(example):
    result = example("switching")
    weaker = result.links["strength"].rank(ascending=False) == 2
    result = replace(result, links=result.links.assign(major=weaker))
    view = data_of(result)["views"][0]
    assert (view["total"], view["leading"]) == (2, 1)
    assert view["links"][0][2] == "lowers"
    assert "and 1 minor link" in repr(result)


def test_a_bar_marks_the_missing_rows_and_no_more(example):
    result = example("switching")
    result = replace(result, data=result.data.tz_convert(None))
    data = data_of(result)
    start, stop = unpacked(data, data["trends"]["strips"]["3"]["gaps"])
    assert pd.Timestamp(stop, unit="ms") == result.data.index[205]
    assert stop - start == 5 * 60_000
