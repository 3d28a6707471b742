from dataclasses import replace
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_rgb

import rootward as rw
from rootward.views import figures, palette
from rootward.views.figures.timeline import LEFT, RIGHT, Timeline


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
    highs = timeline.gather(np.fmax, values)
    assert highs.max() == 7
    assert timeline.middles[highs.argmax()] == pytest.approx(LEFT + 0.75 * (RIGHT - LEFT), abs=1)


def test_an_onset_is_placed_in_the_trial_of_the_event():
    timeline = Timeline(pd.MultiIndex.from_product([["a", "b"], range(50)]))
    assert list(timeline.at(20, near=65)) == [timeline.x(70)]


def test_rows_given_newest_first_are_drawn_in_time_order(example):
    result = example("switching")
    per_row = ("data", "outliers", "mode_probability")
    backwards = replace(result, **{name: getattr(result, name)[::-1] for name in per_row})
    assert figures.svg(backwards, "trends") == figures.svg(result, "trends")
