"""One table of awkward data, against every estimator of links."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import rootward as rw

ROWS = 2000
TIMES = pd.date_range("2024", periods=ROWS, freq="10min")


def lagged(drive, memory=0.5):
    return lfilter([1], [1, -memory], drive, axis=0)


def later(values, rows):
    return np.r_[np.zeros(rows), values[:-rows]]


def chain(rng, loudness=1.0):
    """a -> b -> c, and d apart."""
    noise = rng.normal(size=(4, ROWS)) * loudness
    a = lagged(noise[0])
    b = lagged(noise[1] + 0.6 * later(a, 1))
    c = lagged(noise[2] + 0.6 * later(b, 1))
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": lagged(noise[3])}, TIMES)


def spikes(frame, rng):
    return frame + 15 * frame.std().to_numpy() * rng.choice(
        [-1, 0, 1], frame.shape, p=[0.004, 0.992, 0.004]
    )


def frozen(frame, rng):
    stuck = frame.index[len(frame) // 4 : len(frame) // 2]
    return frame.assign(d=frame["d"].mask(frame.index.isin(stuck), frame["d"].median()))


def held(frame, rng):
    return frame.assign(d=frame["d"].where(np.arange(len(frame)) % 5 == 0).ffill())


def delayed_copy(frame, rng):
    return frame.assign(e=frame["a"].shift())[1:]


def trend(frame, rng):
    return frame + np.linspace(-1, 1, len(frame))[:, None] * [6, -5, 4, 7]


def walks(frame, rng):
    return frame.assign(**{name: rng.normal(size=len(frame)).cumsum() for name in "de"})


def cycle(frame, rng):
    day = (frame.index - frame.index[0]) / pd.Timedelta("1D")
    return frame + 4 * np.sin(2 * np.pi * day.to_numpy()[:, None] + [0, 1, 2, 3])


def schedule(frame, rng):
    shift = 4.0 * frame.index.hour.isin([6, 7, 8, 12, 13, 17, 18, 19])
    return frame + np.column_stack([np.roll(shift, late) for late in (3, 2, 1, 0)])


def a_break(frame, rng):
    return frame.drop(frame.index[700:772])


def hum(frame, rng):
    phase = 2 * np.pi * 50 * np.arange(ROWS) / 250 + 0.02 * rng.normal(size=ROWS).cumsum()
    seconds = pd.Index(np.arange(ROWS) / 250, name="time [s]")
    return frame.set_axis(seconds) + 3 * np.sin(phase[:, None] + [0, 0.6, 1.2, 1.8])


def codes(frame, rng):
    frame = frame.copy()
    for start in rng.integers(10, len(frame) - 20, 10):
        frame.iloc[start : start + 6, 3] = frame.iloc[start + 2 : start + 8, 0] = -9999
    return frame


def angle(frame, rng):
    return frame.assign(a=20 * frame["a"] % 360, b=15 * frame["b"] % 360)


def totaliser(frame, rng):
    return frame.assign(a=(30 + frame["a"]).groupby(np.arange(len(frame)) // 288).cumsum())


def business_days(frame, rng):
    return frame.set_axis(pd.bdate_range("2015-01-05", periods=len(frame)))


def loud_spells(frame, rng):
    return chain(rng, np.exp(lagged(rng.normal(size=ROWS) / 6, 0.97)))


def alarm(frame, rng):
    return frame.assign(e=later(frame["d"].to_numpy(), 1) + 0.3 * rng.normal(size=len(frame)) > 1)


CHAIN = {"ab", "bc"}
# The troubles, the links beyond the chain's, and the kinds of note that must name them.
TROUBLES = [
    ([spikes], set(), {"spikes"}),
    ([frozen], set(), {"frozen"}),
    ([held], set(), {"held"}),
    ([delayed_copy], {"ae"}, {"delayed copies"}),
    ([trend], set(), {"trend"}),
    ([walks], set(), {"wandering"}),
    ([cycle], set(), {"cycles"}),
    ([schedule], set(), {"cycles"}),
    ([hum], set(), {"hum"}),
    ([codes], set(), set()),
    ([angle], set(), {"angle"}),
    ([totaliser], set(), {"totaliser"}),
    ([business_days], set(), set()),
    ([loud_spells], set(), set()),
    ([alarm], {"de"}, {"on/off"}),
    ([cycle, a_break], set(), {"cycles"}),
    ([cycle, trend], set(), {"cycles", "trend"}),
    ([cycle, spikes], set(), {"cycles", "spikes"}),
    ([trend, a_break], set(), {"trend"}),
    ([hum, spikes], set(), {"hum", "spikes"}),
    ([totaliser, a_break], set(), {"totaliser"}),
    ([angle, codes], set(), {"angle"}),
    ([spikes, frozen], set(), {"spikes", "frozen"}),
]
troubles = pytest.mark.parametrize(
    ("spoilers", "more", "kinds"),
    TROUBLES,
    ids=[" and ".join(it.__name__ for it in each[0]) for each in TROUBLES],
)


def spoilt(spoilers, seed):
    rng = np.random.default_rng(seed)
    frame = chain(rng)
    for spoil in spoilers:
        frame = spoil(frame, rng)
    return frame


def pairs(links):
    return set(links["source"] + links["target"])


@troubles
@pytest.mark.parametrize("estimator", [rw.discover, rw.granger, rw.state_space_granger])
def test_the_graph_is_exact_and_the_trouble_is_named(estimator, spoilers, more, kinds):
    """At a false discovery rate of 5%, one record in eight has a false link by right."""
    results = [estimator(spoilt(spoilers, seed)) for seed in range(3)]
    graphs = [pairs(result.significant_links()) for result in results]
    assert all(graph >= CHAIN | more for graph in graphs)
    assert sum(len(graph - CHAIN - more) for graph in graphs) <= 1
    assert kinds <= {note.kind for note in results[0].note_data}


@troubles
def test_the_true_links_lead_in_transfer_entropy(spoilers, more, kinds):
    result = rw.transfer_entropy(spoilt(spoilers, 0), lags=1, surrogates=0)
    assert pairs(result.links[: len(CHAIN | more)]) == CHAIN | more


@pytest.mark.parametrize("spoil", [frozen, held, cycle, hum, codes, angle, totaliser, spikes])
def test_the_published_mixture_has_the_same_preparation(spoil):
    """Its model stays as published, with no terms for trends or switches."""
    assert pairs(rw.mixture_granger(spoilt([spoil], 0), modes=1).links[:2]) == CHAIN


def test_codes_and_business_days_are_named_by_the_reader():
    assert "missing-value code" in rw.granger(spoilt([codes], 0)).notes[0]
    assert "usiness day" in " ".join(rw.granger(spoilt([business_days], 0)).notes)


@pytest.mark.parametrize("estimator", [rw.discover, rw.granger, rw.state_space_granger])
def test_data_that_is_all_on_off_is_analysed(estimator):
    a, b, c = np.random.default_rng(0).random((3, ROWS))
    frame = pd.DataFrame({"a": a < 0.3, "b": b < 0.15 + 0.65 * later(a < 0.3, 1), "c": c < 0.4})
    assert pairs(estimator(frame).significant_links()) == {"ab"}


@pytest.mark.parametrize("estimator", [rw.discover, rw.granger, rw.state_space_granger])
def test_a_rhythm_is_no_cycle_and_stays_in(estimator):
    noise = np.random.default_rng(0).normal(size=(2, 5000))
    alpha = lfilter([1], [1, -1.9 * np.cos(2 * np.pi / 25), 0.95**2], noise[0])
    result = estimator(pd.DataFrame({"a": alpha, "b": noise[1] + 0.3 * later(alpha, 2)}), rate=250)
    assert not {"cycles", "hum"} & {note.kind for note in result.note_data}
    assert "ab" in pairs(result.significant_links())
