"""From each tag's fitted equation to the dynamics that answer questions about the plant."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rootward.links.plant import PlantLinks
from rootward.links.samples import Equation, sample_equation
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.structure.dynamics import Dynamics
from rootward.structure.parameters import Kind
from rootward.switching.design import Design

_MOVED, _FLAT = 4.0, 1e-6


class Solved(NamedTuple):
    """One tag's equation. Its scopes are the whole record, then each mode if there are several."""

    terms: Ints
    """(3, term): target, source and lag."""
    coefs: Floats
    """(scope, term)."""
    roots: Floats
    """(scope, term, any): of their covariance."""
    noise: Floats
    """(scope, source): the variance of the tag's own noise, and of each source's curves."""


class Equations(NamedTuple):
    solved: list[Solved]
    rows: Floats
    """(scope,)."""
    variance: Floats
    """(scope, variable), within modes."""
    explained: Bools
    """(variable,): it is no input."""


def dynamics_of(
    design: Design, equations: Equations, found: Bools, plant: PlantLinks | None
) -> tuple[Dynamics, ...]:
    """One for each scope. `found` are the significant links."""
    fits = _assembled(design, equations, found)
    fits[0] = _of_plant(fits[0], plant) if plant else fits[0]
    for target in np.flatnonzero(design.panel.preparation.having("sample")).tolist():
        equation = sample_equation(design.panel, target, np.flatnonzero(found[target]))
        fits = [_with_sample(each, target, equation) for each in fits]
    return tuple(fits)


def _with_sample(plain: Dynamics, target: int, equation: Equation) -> Dynamics:
    """Samples are too few for an equation in each mode, so all modes share one."""
    before, after = plain.terms[0] < target, plain.terms[0] > target
    own = np.array([np.full(len(equation.lags), target), equation.sources, equation.lags])
    noise, it = plain.noise.copy(), np.arange(len(plain.names)) == target
    noise[target] = equation.noise * it
    return replace(
        plain,
        terms=np.hstack([plain.terms[:, before], own, plain.terms[:, after]]),
        coefs=np.concatenate([plain.coefs[before], equation.coefs, plain.coefs[after]]),
        roots=(*plain.roots[:target], equation.root, *plain.roots[target + 1 :]),
        noise=noise,
        explained=plain.explained | it,
    )


def _assembled(design: Design, equations: Equations, found: Bools) -> list[Dynamics]:
    panel, size, (solved, rows, variance, explained) = design.panel, design.n_variables, equations
    terms, every = np.hstack([it.terms for it in solved]), np.hstack([it.coefs for it in solved])
    noise = np.stack([it.noise for it in solved], axis=1)
    some = slice(None, None, len(panel.rows) // 5000 + 1)
    whole = np.nanvar(
        panel.values[some] + (0 if panel.pattern is None else panel.pattern[some]), axis=0
    )
    return [
        Dynamics(
            names=panel.names,
            scale=panel.preparation.scale,
            step=panel.step,
            rows=max(float(rows[at]), 4.0),
            terms=terms,
            coefs=every[at],
            roots=tuple(it.roots[at] for it in solved),
            noise=noise[at],
            pushes=np.zeros((size, 0)),
            offsets=np.zeros((size, 0)),
            poles=np.zeros(0),
            sensor=np.zeros(size),
            within=np.ones(size) if at else np.fmin(variance[0] / (whole + 1e-12), 1),
            explained=explained,
            moved=_moved(design, found, variance[at], noise[at].diagonal(), explained),
        )
        for at in range(len(rows))
    ]


def _moved(
    design: Design, found: Bools, variance: Floats, noise: Floats, explained: Bools
) -> Bools:
    floor = np.zeros(len(noise))
    floor[: design.panel.n_targets] = _MOVED * design.scales.noise_floor
    # A tag of few levels has errors of the size of its floor, and moves all the same.
    alone = (noise > np.minimum(floor, 1e-3 * design.scales.change**2)) | ~explained
    alone &= variance > _FLAT
    return np.asarray(alone | (found & (alone & ~explained)).any(axis=1))


def _of_plant(plain: Dynamics, plant: PlantLinks) -> Dynamics:
    """With the structure's terms in place of the recent ones. Dead times stay as they were."""
    now, units = plant.structure, plant.units
    layout, size = now.point.spectrum.layout, len(units)
    kind, lag, row, column = (
        it[now.chosen] for it in (layout.kind, layout.lag, layout.row, layout.column)
    )
    terms, coefs, roots = [], [], []
    for target in range(size):
        at = np.flatnonzero((kind == Kind.LINK) & (row == target))
        flows = np.flatnonzero(lag[at] > layout.depth)
        # A continuous link is two terms, each with half of it.
        spread = np.vstack([np.eye(len(at)), np.eye(len(at))[flows]])
        spread[:, flows] /= 2
        sources = np.r_[column[at], column[at][flows]]
        spread *= (units[target] / units[sources])[:, None]
        lags = np.r_[lag[at] % (layout.depth + 1), np.ones_like(flows)]
        old = np.flatnonzero(plain.terms[0] == target)
        far = (plain.terms[2, old] > plant.order) | plant.late[target, plain.terms[1, old]]
        root = np.zeros((len(lags) + far.sum(),) * 2)
        root[: len(lags), : len(at)] = spread @ np.linalg.cholesky(now.covariance[np.ix_(at, at)])
        root[len(lags) :, len(lags) :] = np.diag(np.linalg.norm(plain.roots[target][far], axis=1))
        terms += [np.array([0 * lags + target, sources, lags]), plain.terms[:, old[far]]]
        coefs += [spread @ now.values[now.chosen[at]], plain.coefs[old[far]]]
        roots.append(root)
    noise, causes = plain.noise.copy(), plant.slow_causes
    white = (plant.part(Kind.PUSH)[0][:, ~causes] ** 2).sum(axis=1)
    np.fill_diagonal(noise, (plant.part(Kind.NOISE)[0].diagonal() + white) * units**2)
    return replace(
        plain,
        terms=np.hstack(terms),
        coefs=np.concatenate(coefs),
        roots=tuple(roots),
        noise=noise,
        pushes=plant.part(Kind.PUSH)[0][:, causes] * units[:, None],
        offsets=plant.part(Kind.OFFSET)[0][:, causes] * units[:, None],
        poles=plant.part(Kind.POLE)[0, 0, causes],
        sensor=(plant.part(Kind.SENSOR) + plant.part(Kind.ROUGH))[0, :, 0] * units**2,
    )
