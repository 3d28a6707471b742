from dataclasses import replace
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_rgb

import rootward as rw
from rootward.views import figures, palette
from rootward.views.timeline import Timeline, extremes


@pytest.fixture(autouse=True)
def no_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("kind", ["switching", "diagnosis", "no-links"])
def test_every_figure_draws_outside_the_report(example, kind):
    """A name here is broken mathematics, which would raise if it were parsed."""
    for name in figures.available(example(kind)):
        figure = example(kind).plot(name)
        figure.savefig(file := BytesIO(), format="rgba")
        assert len(np.unique(np.frombuffer(file.getvalue(), np.uint32))) > 10


def test_an_unknown_figure_lists_the_known(example):
    with pytest.raises(rw.DataError, match="'graph', 'matrix', 'spectra'"):
        example("granger").plot("modes")


def test_the_matrix_is_target_by_source(example):
    image = example("switching").plot("matrix").axes[0].images[0].get_array()
    np.testing.assert_allclose(image[1, 0], to_rgb(palette.BLUE))
    np.testing.assert_allclose(image[0, 1], to_rgb(palette.WASH))
    assert image[2, 1, 0] > image[2, 1, 2]


def test_one_odd_row_in_a_million_keeps_its_height_and_place():
    values = np.zeros(1_000_000)
    values[750_000] = 7
    timeline = Timeline(pd.RangeIndex(len(values)))
    x, y = timeline.line(values, extremes(values, timeline.buckets(500)))
    assert len(x) < 1003
    assert (x[y.argmax()], y.max()) == (750_000, 7)


def test_an_onset_is_placed_in_the_trial_of_the_event():
    timeline = Timeline(pd.MultiIndex.from_product([["a", "b"], range(50)]))
    assert (timeline.at(20, near=65), list(timeline.breaks)) == (70, [50])


@pytest.mark.parametrize("day", ["2024-03-31", "2024-10-27"])
def test_a_change_of_the_clocks_is_no_break_and_time_runs_on(day):
    times = pd.date_range(day, periods=400, freq="min", tz="Europe/Berlin")
    timeline = Timeline(times)
    assert not len(timeline.breaks)
    assert (np.diff(timeline.x) > 0).all()
    assert pd.Timestamp(timeline.x[-1], unit="ms") == times[-1].tz_localize(None)


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("way", [1, -1])
def test_trends_are_the_readings_in_time_order(example, way):
    result = example("switching")
    per_row = ("data", "outliers", "mode_probability")
    turned = replace(result, **{name: getattr(result, name)[::way] for name in per_row})
    for axes, name in zip(turned.plot("trends").axes, result.variables, strict=True):
        readings = result.data[name].mask(result.outliers[name])
        np.testing.assert_array_equal(axes.lines[0].get_ydata(), readings)
