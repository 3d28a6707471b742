"""Plants that no switching autoregression describes, through the default method."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm
from scipy.signal import lfilter
from sklearn.metrics import adjusted_rand_score

import rootward as rw
from rootward.simulate.switching import plant

ROWS = 5000
CHAIN = {"ab", "bc"}


def lag(drive, memory, delay=0, gain=1.0):
    return lfilter([0] * delay + [gain], [1, -memory], drive)


def chain(drive, memory=0.85):
    """a -> b -> c, and the rest apart."""
    y = lfilter([1], [1, -memory], drive, axis=0)
    for target in (1, 2):
        y[:, target] += lag(y[:, target - 1], memory, 1, 0.3)
    return framed(y)


def framed(y):
    return pd.DataFrame(y, columns=list("abcdefgh")[: y.shape[1]])


def links(result, column="delay"):
    found = result.significant_links()
    return dict(zip(found["source"] + found["target"], found[column], strict=True))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_sensor_noise_is_measured_and_makes_no_link(rng):
    true = chain(rng.normal(size=(ROWS, 4)))
    read = true + [0, 0.6 * true["b"].std(), 0, 0] * rng.normal(size=(ROWS, 4))
    assert "ac" in links(rw.granger(read))
    result = rw.discover(read)
    assert links(result).keys() == CHAIN
    np.testing.assert_allclose(result.sensor_noise, [0, 0.36 / 1.36, 0, 0], atol=0.05)


def test_a_hidden_cause_is_reported_and_makes_no_link(rng):
    cause = lag(rng.normal(size=ROWS), 0.95, gain=0.3)
    data = chain(rng.normal(size=(ROWS, 6)) + np.outer(cause, [0, 0, 1, 1, -1, 1]), 0.6)
    result = rw.discover(data)
    assert links(result).keys() == CHAIN
    felt = result.hidden.set_index("variable").sort_index()
    assert (felt["sign"] * felt["sign"]["c"]).to_dict() == {"c": 1, "d": 1, "e": -1, "f": 1}
    assert felt["time_constant"]["c"] == pytest.approx(19.5, rel=0.3)
    assert felt["share"]["d"] == pytest.approx(lag(cause, 0.6).var() / data["d"].var(), abs=0.07)
    assert result.drivers("d")["origin"][0] == "hidden cause 0"


def test_a_sampled_process_gives_its_direct_links_and_their_gains(rng):
    rates = (np.eye(4, k=-1) * [1, 1, 0, 0] - np.eye(4)) / 2
    step, fine = expm(rates / 8), rng.normal(size=(8 * ROWS, 4))
    for t in range(1, len(fine)):
        fine[t] += step @ fine[t - 1]
    result = rw.discover(framed(fine[::8]))
    assert links(result) == {"ab": 0, "bc": 0}
    assert result.effect("a", "c")["response"].iloc[-1] == pytest.approx(1, abs=0.2)


def test_a_control_loop_gives_both_links_with_their_signs(rng):
    noise, pv, op = rng.normal(size=(3, ROWS)), np.zeros(ROWS), np.zeros(ROWS)
    sp, integral = np.cumsum((rng.random(ROWS) < 0.004) * 15 * noise[2]), 0
    for t in range(2, ROWS):
        pv[t] = 0.9 * pv[t - 1] + 0.1 * op[t - 2] + noise[0, t]
        integral += 0.1 * (sp[t] - pv[t])
        op[t] = 1.5 * (sp[t] - pv[t] + integral) + 0.5 * noise[1, t]
    result = rw.discover(pd.DataFrame({"p": pv, "o": op, "s": sp}))
    assert links(result, "sign") == {"po": -1, "op": 1, "so": 1}
    assert links(result) == {"po": 0, "op": 2, "so": 0}


def test_a_dead_time_is_found_unasked_and_is_in_the_system(rng):
    data = chain(rng.normal(size=(ROWS, 4)))
    data["d"] += lag(data["a"], 0.85, 230, -0.2)
    result = rw.discover(data)
    assert links(result) == {"ab": 1, "bc": 1, "ad": 230}
    assert links(result, "gain")["ad"] == pytest.approx(-0.2, abs=0.02)
    assert result.system().coefs[229, 3, 0] == pytest.approx(-0.2, abs=0.02)


def test_a_curve_and_a_product_are_marked_and_traced(rng):
    a, b, c, d, e = (lag(it, 0.6) for it in rng.normal(size=(5, ROWS)))
    b, e = b + lag(np.abs(a), 0.6, 1, 0.8), e + lag(c * d, 0.6, 2, 0.3)
    result = rw.discover(framed(np.column_stack([a, b, c, d, e])))
    assert links(result, "curved") == {"ab": True, "ce": True, "de": True}
    curve = result.responses.query("target == 'b' and abs(reading) < 2.5")
    left = curve["response"] - 0.8 * curve["reading"].abs()
    assert np.ptp(left) < 0.4
    assert set(result.responses.query("source == 'c'")["beside"]) == {"d low", "d high"}


def test_a_tag_whose_noise_grows_with_it_is_put_on_a_log_scale(rng):
    data = chain(rng.normal(size=(ROWS, 4)))
    data["b"] = 7 + np.exp(data["b"] / 4)
    result = rw.discover(data.mask(data.index.to_series() == 100, axis=0))
    assert links(result).keys() == CHAIN
    assert [it.variables for it in result.note_data if it.kind == "skewed"] == [("b",)]
    assert result.cleaned["b"][100] == pytest.approx(data["b"][100], abs=1.0)


def test_modes_of_a_dozen_rows_are_kept():
    case = plant(8, 4000, stay=15, seed=1)
    result = rw.discover(case.data)
    assert adjusted_rand_score(case.modes, result.modes) > 0.6
    assert (result.matrix("significant").to_numpy() == case.graph).all()


def test_a_link_that_another_dwarfs_is_significant_and_not_major(rng):
    a, b, c = (lag(it, 0.6) for it in rng.normal(size=(3, ROWS)))
    c += lag(0.8 * a + 0.1 * b, 0.6, 1)
    assert links(rw.discover(framed(np.column_stack([a, b, c]))), "major") == {
        "ac": True,
        "bc": False,
    }


def test_a_forbidden_link_is_absent_from_every_kind_of_term(rng):
    noise = rng.laplace(size=(ROWS, 3))
    a = lag(noise[:, 0], 0.6)
    b = lag(noise[:, 1] + 0.5 * a + lag(a, 0, 50, 0.4) + lag(np.abs(a), 0, 1, 0.5), 0.6)
    result = rw.discover(framed(np.column_stack([a, b, noise[:, 2]])), forbid=[("a", "b")])
    assert "ab" not in links(result)
    assert result.effect("a", "b")["response"].iloc[-1] == 0


@pytest.mark.parametrize("seed", [0, 2, 4])
def test_correlated_noise_among_few_tags_is_no_continuous_link(seed):
    case = plant(5, seed=seed)
    result = rw.discover(case.data)
    assert (result.matrix("significant").to_numpy() == case.graph).all()
    assert result.significant_links()["delay"].min() > 0
    assert not result.sensor_noise.any()


def test_a_delay_of_a_dozen_rows_is_kept_beside_a_hidden_cause():
    noise = np.random.default_rng(0).normal(size=(7, 6000))
    weather = lfilter([0.3], [1, -0.95], noise[0])
    tags = lfilter([1], [1, -0.6], noise[1:] + weather * (np.arange(6) < 5)[:, None])
    tags[5] += lfilter([0] * 12 + [0.3], [1, -0.6], tags[0])
    result = rw.discover(tags.T)
    assert len(result.hidden)
    links = result.significant_links()[["source", "target", "delay"]]
    assert links.to_numpy().tolist() == [["x0", "x5", 12]]
    assert result.effect("x0", "x5").response.iloc[-1] == pytest.approx(0.75, rel=0.15)
