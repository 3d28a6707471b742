import numpy as np
import pytest

import rootward as rw
from rootward.simulate.switching import blocks, plant

# Section 3.5 of the thesis.
EXAMPLE = np.zeros((3, 3, 3))
EXAMPLE[:, 1, 1], EXAMPLE[:, 2, 0] = [0.3, 0.9, -0.9], [-0.9, 0.9, 0.9]


@pytest.mark.parametrize("noise", ["gaussian", "student"])
@pytest.mark.parametrize("seed", range(3))
def test_the_published_example_is_recovered(noise, seed):
    case = blocks(EXAMPLE, seed=seed)
    result = rw.mixture_granger(case.data, modes=3, noise=noise)
    assert (result.matrix("significant").to_numpy() == case.graph).all()
    assert result.converged
    gains = result.mode_links.query("significant")["gain"]
    assert sorted(gains) == pytest.approx([-0.9, 0.9, 0.9], abs=0.2)


@pytest.mark.parametrize("seed", range(3))
def test_wild_readings_do_not_pass_for_the_noise_of_a_driven_variable(seed):
    coefs = np.zeros((3, 3, 3))
    coefs[:, 1, 0], coefs[:, 2, 1] = [1.8, -1.5, 1.7], [-1.6, 1.9, 1.4]
    case = blocks(coefs, seed=seed).with_spikes(0.2, whole_rows=True, seed=seed)
    noise = np.diag(rw.mixture_granger(case.data, modes=3).system().cov)
    assert noise.max() < 1.5 * noise.min()


def test_the_verdict_is_the_relevance_against_the_threshold():
    links = rw.mixture_granger(plant(4, 800, modes=2).data, lags=2, threshold=0.02).links
    assert (links["significant"] == (links["relevance"] > 0.02)).all()
    assert 0 < links["significant"].sum() < len(links)
    assert not {"p", "q", "probability"} & set(links)


def test_student_noise_resists_shocks_that_mislead_gaussian_noise():
    rng = np.random.default_rng(0)
    y = rng.normal(size=(1500, 2)) * np.where(rng.random((1500, 1)) < 0.1, 30, 1)
    y[1:, 1] += 0.5 * y[:-1, 0]
    errors = {
        noise: abs(
            rw.mixture_granger(y, modes=1, noise=noise).system().coefs[0] - [[0, 0], [0.5, 0]]
        )
        for noise in ("student", "gaussian")
    }
    assert errors["student"].max() < min(0.01, errors["gaussian"].max())


def test_tuning_picks_a_shape_that_keeps_the_graph():
    case = blocks(EXAMPLE, 900)
    result = rw.mixture_granger(case.data, modes=3, noise="gaussian", prior_shape="tune")
    assert 1e-8 <= result.settings["prior_shape"] <= 1e8
    assert result.settings["prior_shape"] != 1
    assert result.matrix("significant").loc["x2", "x0"]


def test_gaps_trials_and_a_constant_column_are_taken():
    data = blocks(EXAMPLE).with_gaps(0.1).data.assign(flat=1.0)
    result = rw.mixture_granger([data[:1400], data[1400:]], modes=3)
    assert result.links.query("significant")[["source", "target"]].to_numpy().tolist() == [
        ["x0", "x2"]
    ]
    assert result.cleaned.notna().all(axis=None)


@pytest.mark.parametrize(
    "option", [{"noise": "laplace"}, {"modes": 0}, {"prior_shape": -1}, {"threshold": "high"}]
)
def test_a_bad_option_is_named(option):
    with pytest.raises(rw.DataError, match=next(iter(option))):
        rw.mixture_granger(blocks(EXAMPLE, 300).data, **option)
