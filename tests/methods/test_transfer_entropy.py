import numpy as np
import pandas as pd
import pytest
from scipy.linalg import solve_discrete_lyapunov
from scipy.signal import butter, lfilter

import rootward as rw
from rootward.runtime import cost


def series(seed=0, rows=800, count=3, memory=0.6):
    noise = np.random.default_rng(seed).normal(size=(count, rows))
    return lfilter([1], [1, -memory], noise)


def later(x, rows=1):
    return np.r_[np.zeros(rows), x[:-rows]]


def linked(seed=0, rows=800, delay=1):
    """a drives b, and c is by itself."""
    a, b, c = series(seed, rows)
    return pd.DataFrame({"a": a, "b": b + lfilter([0.8], [1, -0.6], later(a, delay)), "c": c})


def found(result):
    return {f"{it.source}>{it.target}" for it in result.links.itertuples() if it.significant}


def test_gaussian_data_gives_the_closed_form():
    coefs = np.array([[0.6, 0.0], [0.8, 0.6]])
    cov = solve_discrete_lyapunov(coefs, np.eye(2))
    exact = 0.5 * np.log1p(0.8**2 * (cov[0, 0] - cov[0, 1] ** 2 / cov[1, 1]))
    runs = [
        rw.transfer_entropy(linked(seed, 10_000)[["a", "b"]], lags=1, surrogates=0).matrix()
        for seed in range(5)
    ]
    mean = sum(runs) / len(runs)
    assert mean.loc["b", "a"] == pytest.approx(exact, abs=0.01)
    assert 0 <= mean.loc["a", "b"] < 0.01


def test_a_very_strong_link_is_not_overstated():
    errors = []
    for seed in range(8):
        a, b = series(seed, 10_000, 2, memory=0)
        data = np.column_stack([a, b + 3 * later(a)])
        kraskov, gaussian = (
            rw.transfer_entropy(data, lags=1, surrogates=0, estimator=name).links["strength"][0]
            for name in ("kraskov", "gaussian")
        )
        errors.append(kraskov - gaussian)
    assert abs(np.mean(errors)) < 0.01


@pytest.mark.parametrize("conditional", [True, False])
def test_the_gaussian_estimator_gives_half_the_granger_value(conditional):
    frame = linked()

    def unexplained(names):
        past = [frame[name].shift(lag)[2:] for name in names for lag in (1, 2)]
        return np.linalg.lstsq(np.column_stack([*past, np.ones(798)]), frame["b"][2:])[1][0]

    given = "bc" if conditional else "b"
    result = rw.transfer_entropy(frame, lags=2, estimator="gaussian", conditional=conditional)
    granger = np.log(unexplained(given) / unexplained(given + "a"))
    assert result.matrix().loc["b", "a"] == pytest.approx(granger / 2, abs=1e-8)
    assert found(result) == {"a>b"}


def test_a_quadratic_link_is_found_where_granger_is_blind():
    a, b = series(rows=1000, count=2, memory=0.0)
    frame = pd.DataFrame({"a": a, "b": b + later(a, 3) ** 2})
    result = rw.transfer_entropy(frame)
    assert found(result) == {"a>b"}
    assert result.links["delay"][0] == 3
    assert not found(rw.granger(frame, lags=3))


@pytest.mark.parametrize("curve", [lambda x: x, np.abs])
def test_conditioning_removes_the_indirect_link_of_a_chain(curve):
    a, b, c = series(rows=1000, memory=0.0)
    b = 0.5 * b + 2 * curve(later(a))
    frame = pd.DataFrame({"a": a, "b": b, "c": 0.5 * c + curve(later(b))})
    result = rw.transfer_entropy(frame)
    assert found(result) == {"a>b", "b>c"}
    assert "b" in result.matrix("given").loc["c", "a"]
    assert "a>c" in found(rw.transfer_entropy(frame, conditional=False))


def frozen_together(x):
    x[:, 150:300] = x[:, 150:151]
    return x


UNRELATED = {
    "autocorrelated": lambda seed: series(seed, 400, 5, 0.9),
    "random walks": lambda seed: series(seed, 400, 5, 1.0) + 1e9,
    "trends": lambda seed: series(seed, 400, 5) + np.outer([0.01, 0.1, 1, -1, 5], np.arange(400)),
    "quantised": lambda seed: np.round(series(seed, 400, 5, 0.9) / 2),
    "on/off": lambda seed: (series(seed, 400, 5, 0.9) > 0) * 1.0,
    "held": lambda seed: series(seed, 200, 5).repeat(5, axis=1),
    "frozen": lambda seed: frozen_together(series(seed, 450, 5)),
    "oversampled": lambda seed: lfilter(*butter(6, 0.1), series(seed, 500, 5))[:, 100:],
}


@pytest.mark.parametrize("estimator", ["kraskov", "gaussian"])
@pytest.mark.parametrize("method", [rw.transfer_entropy, rw.mutual_information])
@pytest.mark.parametrize("kind", UNRELATED)
def test_unrelated_series_give_few_false_links(kind, method, estimator):
    runs = [method(UNRELATED[kind](seed).T, estimator=estimator, n_jobs=1) for seed in range(2)]
    links = pd.concat(run.links for run in runs)
    assert links["strength"].ge(0).all()
    assert links["p"].between(0, 1).all()
    assert links["significant"].mean() <= 0.05


def test_the_false_positive_rate_keeps_its_level():
    runs = [rw.transfer_entropy(series(seed, 200, 8, 0.9).T, lags=1) for seed in range(8)]
    assert 0.01 < np.mean([run.links["p"] < 0.05 for run in runs]) <= 0.07


def test_units_order_and_threads_change_nothing():
    frame = linked(rows=400).round(1)
    changed = (frame * [-1e-9, 1e9, 1] + [0, 0, 1e9])[["c", "b", "a"]]
    first, second = rw.transfer_entropy(frame, n_jobs=1), rw.transfer_entropy(changed, n_jobs=2)
    for column in ("strength", "p"):
        again = second.matrix(column).loc[list("abc"), list("abc")]
        pd.testing.assert_frame_equal(first.matrix(column), again, atol=0.01)
    assert found(first) == found(second) == {"a>b"}


def test_constants_and_copies_leave_the_rest_unchanged():
    frame = linked(rows=400)
    result = rw.transfer_entropy(frame.assign(flat=1.0, void=np.nan, copy=10 * frame["a"] + 3))
    pd.testing.assert_frame_equal(result.links, rw.transfer_entropy(frame).links)
    assert result.matrix().loc["copy"].isna().all()
    assert all(name in " ".join(result.notes) for name in ("flat", "void", "copy of a"))


@pytest.mark.parametrize("estimator", ["kraskov", "gaussian"])
def test_a_delayed_copy_is_a_finite_link(estimator):
    frame = linked(rows=400)
    result = rw.transfer_entropy(frame.assign(b=frame["a"].shift()), estimator=estimator)
    assert found(result) == {"a>b"}
    assert np.isfinite(result.links["strength"]).all()
    assert "Deterministic" in " ".join(result.notes)


def test_an_average_reference_is_reduced_to_an_identifiable_set():
    channels = series(rows=200, count=4).T
    result = rw.transfer_entropy(channels - channels.mean(axis=1, keepdims=True), surrogates=0)
    assert len(result.links) == 6
    assert "rank 3" in result.notes[0]


def test_gaps_cost_rows_but_not_the_link():
    frame = linked(rows=1200)
    result = rw.transfer_entropy(frame.mask(np.random.default_rng(0).random(frame.shape) < 0.2))
    assert found(result) == {"a>b"}
    assert f"{result.links['rows'].min():,} to" in result.notes[-1]


def test_no_lag_crosses_trials():
    trials = [linked(seed, rows) + 5 * seed for seed, rows in enumerate([200, 350, 90])]
    result = rw.transfer_entropy(trials, lags=2, surrogates=0)
    assert (result.links["rows"] == 640 - 3 * 2).all()
    assert not {"p", "q", "significant"} & set(result.links)


@pytest.mark.parametrize("lags", [[1, 120], [1, 2, 30, 60, 120]])
def test_a_long_dead_time_is_found_with_a_set_of_lags(lags):
    result = rw.transfer_entropy(linked(delay=120), lags=lags, rate=0.5)
    assert found(result) == {"a>b"}
    assert result.links["delay"][0] == 120
    assert result.links["delay_time"][0] == pd.Timedelta(minutes=4)


def test_a_lone_filtered_tag_is_named():
    frame = linked(rows=400)
    smooth = frame.assign(b=lfilter(*butter(6, 0.1), frame["b"]))
    assert "other variables: b." in rw.transfer_entropy(smooth, surrogates=0).notes[-1]
    assert not rw.transfer_entropy(frame.cumsum(), surrogates=0).notes


def test_an_interpolated_tag_fakes_no_link():
    frame, rows = linked(rows=1501), np.arange(1501)
    result = rw.transfer_entropy(frame.assign(b=np.interp(rows, rows[::10], frame["b"][::10])))
    assert not found(result)
    assert "anything -> b" in result.notes[-1]


@pytest.mark.parametrize(
    "observe", [lambda b: b.to_numpy()[::5].repeat(5), lambda b: (b > 0) * 1.0, np.round]
)
def test_held_on_off_and_quantised_targets_keep_their_cause(observe):
    frame = linked(rows=1000)
    assert "a>b" in found(rw.transfer_entropy(frame.assign(b=observe(frame["b"]))[["a", "b"]]))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"lags": 0}, "at least 1"),
        ({"lags": []}, "lags must hold"),
        ({"lags": 10**9}, "lags must hold"),
        ({"lags": [1, 5000]}, "shorter lags"),
        ({"lags": "deep"}, "whole number"),
        ({"k": 0}, "k is 0"),
        ({"k": 500}, "more than 1000 rows"),
        ({"surrogates": 3}, "at least 10"),
        ({"estimator": "bins"}, "'kraskov', 'gaussian'"),
        ({"fdr": 5}, "between 0 and 1"),
    ],
)
def test_bad_options_are_refused_with_the_remedy(options, words):
    with pytest.raises(rw.DataError, match=words):
        rw.transfer_entropy(linked(), **options)


def test_the_cost_is_stated_before_a_long_run(monkeypatch, capsys):
    with pytest.raises(rw.DataError, match=r"80 variables by 30,000 rows.* hours.*columns="):
        rw.transfer_entropy(series(rows=30_000, count=80).T)
    monkeypatch.setattr(cost, "ANNOUNCED_SECONDS", 0)
    rw.transfer_entropy(linked(rows=100))
    assert "will take about" in capsys.readouterr().err
