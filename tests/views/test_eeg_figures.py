import mne
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.patches import FancyArrowPatch

import rootward as rw
from rootward.simulate.rhythms import rhythms

NAMES = ["Oz", "Fz", "C3", "C4"]


@pytest.fixture(autouse=True)
def no_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def result():
    trials = rhythms(4, 60, 100, [(0, 1)]).reshape(30, 200, 4)
    epochs = mne.EpochsArray(trials.mT, mne.create_info(NAMES, 100, "eeg"), verbose=False)
    return rw.granger(epochs, window=100, step=50)


def test_the_arrow_on_the_scalp_runs_from_back_to_front(result):
    (arrow,) = result.plot("scalp").axes[0].findobj(FancyArrowPatch)
    start, end = arrow._posA_posB
    assert start[1] < 0 < end[1]


def test_the_circle_has_a_head_at_the_target(result):
    (head,) = (it for it in result.plot("circle").axes[0].texts if hasattr(it, "arrowprops"))
    assert head.xy[0] == pytest.approx(0)  # Fz, a quarter turn clockwise from the top.


def test_the_map_is_that_of_over_time(result):
    mesh = result.plot("time-frequency").axes[0].collections[0].get_array()
    expected = result.over_time(freqs=np.linspace(0, 50, 100)).sel(source="Oz", target="Fz")
    np.testing.assert_allclose(mesh, expected, atol=1e-8)


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("kind", ["no-links", "population", "regions", "switching"])
def test_figures_for_papers_draw_from_any_result(example, kind):
    example(kind).plot("circle").canvas.draw()
    with pytest.raises(rw.DataError, match="montage"):
        example(kind).plot("scalp")


def test_outflow_is_by_mode(example):
    switching = example("switching")
    flow = switching.outflow()
    assert flow.iloc[1, 0] > 0.2 > 0.02 > flow.iloc[1, 1]
    assert flow.iloc[0, 0] == pytest.approx(switching.matrix(mode=0).iloc[1, 0])
    np.testing.assert_allclose(switching.outflow(net=True).sum(), 0, atol=1e-12)
    assert [bar.get_width() for bar in switching.plot("outflow").axes[0].patches][:1] == [
        flow[0].max()
    ]


def test_containers_have_the_seed_first(result):
    whole = rw.Result.to_mne(result)
    assert whole.names == NAMES
    assert whole.get_data("dense")[0, 1] == result.matrix().loc["Fz", "Oz"]
    spectral = rw.Result.to_mne(result, freqs=[5, 10])
    assert (type(spectral).__name__, spectral.freqs) == ("SpectralConnectivity", [5, 10])
    moving = result.to_mne(freqs=[5, 10])
    assert moving.times == [0.5, 1.0, 1.5]
    expected = result.over_time(freqs=[5, 10]).sel(source="Oz", target="Fz")
    np.testing.assert_allclose(moving.get_data("dense")[0, 1], expected)
    assert type(result.to_mne("p")).__name__ == "TemporalConnectivity"
