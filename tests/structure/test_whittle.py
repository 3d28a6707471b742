"""The structural likelihood against its definition, and its derivatives against differences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rootward.linear.var import Var
from rootward.structure.parameters import Kind
from rootward.structure.search import Structure, fitted, polished
from rootward.structure.whittle import Point, Spectrum

SIZE, ROWS = 3, 1000.0
seeds = given(st.integers(0, 10**6))


def drawn(seed):
    rng = np.random.default_rng(seed)
    var = Var(rng.normal(0, 0.15, (2, SIZE, SIZE)), np.cov(rng.normal(size=(SIZE, 30))))
    spectrum = Spectrum.of(var, ROWS, 2)
    layout = spectrum.layout
    free = (layout.kind < Kind.PUSH) | (layout.column == 0)
    free &= (layout.kind != Kind.NOISE) | (layout.row >= layout.column)
    values = rng.normal(0, 0.08, len(layout)) * free
    values[layout.variances] = rng.uniform(0.6, 1, layout.variances.sum())
    layout.part(values, Kind.POLE)[0, 0, 0] = 0.7
    return var, spectrum, values, np.flatnonzero(free)


def density(layout, values, z):
    """S(z), straight from the model's equations."""
    links, noise, rough, sensor, push, offset, pole = (layout.part(values, it) for it in Kind)
    polynomial = np.eye(SIZE) - links[0] - links[1] * z - links[2] * z**2 - links[3] * (1 + z) / 2
    transfer = np.linalg.inv(polynomial)
    drive = noise[0] + np.tril(noise[0], -1).T + abs(1 - z) ** 2 * np.diag(rough.ravel())
    cause = (transfer @ push[0] + offset[0]) / (1 - pole[0] * z)
    return transfer @ drive @ transfer.conj().T + cause @ cause.conj().T + np.diag(sensor.ravel())


@seeds
def test_the_deviance_is_the_divergence_between_the_spectra(seed):
    var, spectrum, values, _ = drawn(seed)
    total = 0
    for z, weight in zip(spectrum.shift, spectrum.weights, strict=True):
        transfer = np.linalg.inv(np.eye(SIZE) - var.coefs[0] * z - var.coefs[1] * z**2)
        seen = transfer @ var.cov @ transfer.conj().T
        ratio = np.linalg.solve(density(spectrum.layout, values, z), seen)
        total += weight * (np.trace(ratio) - np.log(np.linalg.det(ratio)) - SIZE).real
    assert Point(spectrum, values).deviance == pytest.approx(ROWS * total)


@pytest.mark.parametrize("seed", range(3))
def test_score_and_information_are_those_of_finite_differences(seed):
    _, spectrum, values, free = drawn(seed)
    point, steps, layout = (
        Point(spectrum, values),
        1e-6 * np.eye(len(values))[free],
        spectrum.layout,
    )
    slopes = [
        Point(spectrum, values - it).deviance - Point(spectrum, values + it).deviance
        for it in steps
    ]
    np.testing.assert_allclose(point.score(free), np.array(slopes) / 4e-6, atol=1e-3)
    expected = 0
    for z, weight in zip(spectrum.shift, spectrum.weights, strict=True):
        here = density(layout, values, z)
        changes = (
            np.linalg.solve(here, [density(layout, values + it, z) - here for it in steps]) / 1e-6
        )
        expected += ROWS * weight / 2 * np.einsum("kij,mji->km", changes, changes).real
    np.testing.assert_allclose(point.information(free), expected, atol=0.05)
    np.testing.assert_allclose(point.information(free[:5], free), expected[:5], atol=0.05)
    np.testing.assert_allclose(point.own_information(free), np.diag(expected), atol=0.05)


def test_single_moves_recover_a_sparse_autoregression():
    coefs = np.array([np.diag([0.5, 0.7, 0.3]), np.zeros((3, 3))])
    coefs[1, 2, 0] = 0.3
    spectrum = Spectrum.of(Var(coefs, np.eye(3)), ROWS, 2)
    layout = spectrum.layout
    noise = layout.variances & (layout.kind == Kind.NOISE)
    lagged = (layout.kind == Kind.LINK) & np.isin(layout.lag, [1, 2])
    penalty = np.where(noise, 0, np.where(lagged, 9, np.inf))
    start = noise + 0.5 * (lagged & (layout.lag == 1) & ~layout.crosses)
    found = fitted(polished(Structure(Point(spectrum, start), start != 0, penalty)))
    assert found.active.sum() == 3 + 4
    np.testing.assert_allclose(layout.part(found.values, Kind.LINK)[1:3], coefs, atol=0.01)
