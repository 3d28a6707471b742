import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import solve_discrete_are

from rootward import DataError, LinearSystem
from rootward.linear.riccati import hidden_lags, var_granger
from rootward.simulate.arma import arma

GOLDEN = sorted((Path(__file__).parent / "golden").glob("*.json"))
seeds = st.integers(0, 10_000)


def scipy_granger(A, C, K, V):
    F = np.zeros(V.shape)
    for j in range(len(V)):
        rest = np.delete(np.arange(len(V)), j)
        P = solve_discrete_are(A.T, C[rest].T, K @ V @ K.T, V[np.ix_(rest, rest)], s=K @ V[:, rest])
        F[rest, j] = np.log1p(np.diag(C @ P @ C.T) / np.diag(V))[rest]
    return F


def random_var(seed, n=4, order=3, size=0.15):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(n, 2 * n))
    return rng.normal(0, size, (order, n, n)), root @ root.T


def companion(coefs, cov):
    return hidden_lags(coefs, cov, np.arange(len(cov)))


@pytest.mark.parametrize("path", GOLDEN, ids=lambda path: path.stem)
def test_matches_mvgc(path):
    gold = json.loads(path.read_text())
    if "coefs" in gold:
        system = LinearSystem.from_var(gold["coefs"], gold["V"])
    else:
        system = LinearSystem.from_innovations(*(gold[name] for name in "ACKV"))
    freqs = np.array(gold["omega"]) / (2 * np.pi)
    group = {side: gold["group"][side] for side in ("source", "target")}
    assert_allclose(system.granger(), gold["F"], atol=1e-11, rtol=0)
    assert_allclose(system.granger(**group), gold["group"]["F"], atol=1e-11, rtol=0)
    assert_allclose(system.spectral_granger(freqs), gold["spectral"], atol=1e-9, rtol=0)
    spectrum = system.spectral_granger(freqs, **group)
    assert_allclose(spectrum, gold["group"]["spectral"], atol=1e-9, rtol=0)


@given(seeds, st.integers(2, 6), st.integers(0, 4))
def test_state_space_matches_scipy_and_the_graph(seed, n, delay):
    truth = arma(n, density=0.4, delay=delay, seed=seed)
    F = truth.system.granger().to_numpy()
    assert_allclose(F, scipy_granger(*truth.model), atol=1e-10)
    assert ((F > 1e-10) == truth.graph).all()


@given(seeds, st.sampled_from([0.1, 0.3]))
def test_var_matches_scipy_stable_or_not(seed, size):
    coefs, cov = random_var(seed, size=size)
    expected = scipy_granger(*companion(coefs, cov))
    assert_allclose(var_granger(coefs, cov), expected, atol=1e-9)
    general = LinearSystem.from_innovations(*companion(coefs, cov))
    assert_allclose(general.granger(), expected, atol=1e-9)


@pytest.mark.parametrize(("radius", "coupling"), [(0.9999, 0.3), (0.999, 0.01), (0.9999, 0.001)])
def test_sharp_resonance(radius, coupling):
    coefs = np.array(
        [[[2 * radius * np.cos(0.7), 0], [coupling, 0.3]], [[-(radius**2), 0], [0, 0]]]
    )
    model = companion(coefs, np.eye(2))
    freqs = np.linspace(0, 0.5, 41)
    # With independent noises and two variables, Geweke's measure has a closed form.
    z = np.exp(-2j * np.pi * freqs)
    expected = np.log1p(np.abs(coupling / (1 - coefs[0, 0, 0] * z + radius**2 * z**2)) ** 2)
    for system in LinearSystem.from_var(coefs, np.eye(2)), LinearSystem.from_innovations(*model):
        assert_allclose(system.granger(), scipy_granger(*model), atol=1e-10)
        assert_allclose(system.spectral_granger(freqs)[1, 0], expected, atol=1e-8)


@given(seeds)
def test_units_change_nothing(seed):
    coefs, cov = random_var(seed, size=0.08)
    units = 10.0 ** np.random.default_rng(seed).uniform(-5, 5, 4)
    scaled = coefs * units[:, None] / units, cov * np.outer(units, units)
    plain = LinearSystem.from_var(coefs, cov)
    for system in (
        LinearSystem.from_var(*scaled),
        LinearSystem.from_innovations(*companion(*scaled)),
    ):
        for measure in "granger", "spectral_granger", "coherence", "directed_coherence":
            assert_allclose(getattr(system, measure)(), getattr(plain, measure)(), atol=1e-9)


def test_drifting_sources():
    walk_driving_by_its_steps = np.array([[[1, 0], [0.5, 0]], [[0, 0], [-0.5, 0]]])
    assert_allclose(var_granger(walk_driving_by_its_steps, np.eye(2)), [[0, 0], [np.log(1.25), 0]])
    explosive = LinearSystem.from_var([np.diag([1.01, 1.0, 0.5])], np.eye(3))
    assert not explosive.granger().any()
    with pytest.raises(DataError, match=r"not stable.*1\.01"):
        explosive.pdc()


def test_long_dead_time():
    coefs = np.zeros((120, 3, 3))
    coefs[119, 1, 0] = 0.5
    assert_allclose(var_granger(coefs, np.eye(3))[:, 0], [0, np.log(1.25), 0], atol=1e-12)


@given(seeds)
def test_coherences_follow_their_definitions(seed):
    coefs, cov = random_var(seed, size=0.08)
    G = np.eye(4) - sum(c * np.exp(-2j * np.pi * 0.2 * lag) for lag, c in enumerate(coefs, 1))
    H = np.linalg.inv(G)
    S, weighted = H @ cov @ H.conj().T, abs(H) ** 2 * np.diag(cov)
    squares = {
        "coherence": abs(S) ** 2 / np.outer(np.diag(S), np.diag(S)).real,
        "directed_coherence": weighted / weighted.sum(axis=1, keepdims=True),
        "dtf": abs(H) ** 2 / (abs(H) ** 2).sum(axis=1, keepdims=True),
        "pdc": abs(G) ** 2 / (abs(G) ** 2).sum(axis=0),
    }
    for system in (
        LinearSystem.from_var(coefs, cov, rate=100),
        LinearSystem.from_innovations(*companion(coefs, cov), rate=100),
    ):
        for measure, expected in squares.items():
            assert_allclose(getattr(system, measure)([20]).sel(frequency=20) ** 2, expected)


def test_bands_slices_and_labels():
    truth = arma(3, density=0.5, correlation=0, seed=1)
    system = LinearSystem.from_innovations(*truth.model, names="abc", rate=200)
    full = system.spectral_granger(np.arange(101))
    assert full.dims == ("target", "source", "frequency")
    assert_allclose(system.spectral_granger(np.arange(5, 31)), full.sel(frequency=slice(5, 30)))
    bands = system.band_granger({"alpha": (8, 12), "all": (0, 100)})
    assert_allclose(bands.sel(band="all"), system.granger(), atol=1e-8)
    fine = system.spectral_granger(np.linspace(8, 12, 401)).integrate("frequency") / 4
    assert_allclose(system.band_granger((8, 12)), fine, atol=1e-7)
    one = system.band_granger((8, 12), source="a", target=["b"])
    assert_allclose(one, bands.sel(source="a", target="b", band="alpha"), atol=1e-10)


def test_noise_form_keeps_the_spectrum():
    rng = np.random.default_rng(0)
    A, C, root = rng.normal(0, 0.3, (4, 4)), rng.normal(size=(3, 4)), rng.normal(size=(7, 9))
    joint = root @ root.T
    system = LinearSystem.from_noise(A, C, joint[:4, :4], joint[4:, 4:], joint[:4, 4:])
    through = C @ np.linalg.inv(np.exp(0.9j) * np.eye(4) - A)
    given_form, found = np.hstack([through, np.eye(3)]), np.eye(3) + through @ system.K
    assert_allclose(found @ system.cov @ found.conj().T, given_form @ joint @ given_form.conj().T)


PLAIN = LinearSystem.from_var(np.zeros((1, 2, 2)), np.eye(2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LinearSystem.from_var(np.zeros((1, 2, 2)), np.ones((2, 2))), "positive definite"),
        (lambda: LinearSystem.from_var(np.zeros((1, 2, 2)), [[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: LinearSystem.from_var(np.zeros((2, 2, 3)), np.eye(2)), "lag, target=2, source=2"),
        (lambda: LinearSystem.from_var([[[np.nan]]], [[1]]), "finite"),
        (lambda: LinearSystem.from_var([[[0]]], [[1]], names="ab"), "1 different names"),
        (lambda: LinearSystem.from_innovations([[0]], [[2]], [[1]], [[1]]), "minimum phase"),
        (lambda: LinearSystem.from_noise([[2]], [[0]], [[1]], [[1]]), "no steady Kalman"),
        (lambda: LinearSystem.from_noise([[0]], [[1]], [[1]], [[1]], [[2]]), "semidefinite"),
        (lambda: PLAIN.granger(source=[0], target=[0, 1]), "both source and target"),
        (lambda: PLAIN.granger(source="y", target=1), "source is 'y'"),
        (lambda: PLAIN.granger(source=0), "target is None"),
        (lambda: PLAIN.dtf([10]), "give rate="),
        (lambda: PLAIN.band_granger((0.3, 0.1)), "low < high"),
    ],
)
def test_says_what_is_wrong(call, message):
    with pytest.raises(DataError, match=message):
        call()


def test_building_a_var_imports_nothing_heavy():
    code = (
        "import sys, rootward; rootward.LinearSystem.from_var([[[0.5]]], [[1]]);"
        "sys.exit(bool({'xarray', 'numba'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
