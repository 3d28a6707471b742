"""Each tag's equation, fitted again with only the links that were found, and without shrinkage."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from rootward.links.graph import Graph
from rootward.links.plant import PlantLinks
from rootward.links.samples import Equation, sample_equation
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.structure.dynamics import Dynamics
from rootward.structure.parameters import Kind
from rootward.switching.design import Design
from rootward.switching.emission import inverse_root

# A source that acts long after keeps its recent lags only below this p-value.
_ALSO_RECENT = 1e-3
_MOVED, _FLAT = 4.0, 1e-6


def dynamics_of(design: Design, graph: Graph) -> tuple[Dynamics, ...]:
    """Over the whole record, and then in each mode if there are several."""
    fits = _fitted(design, graph)
    for target in np.flatnonzero(design.panel.preparation.having("sample")).tolist():
        sources = np.flatnonzero(graph.overall["significant"][target])
        equation = sample_equation(design.panel, target, sources)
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


def _fitted(design: Design, graph: Graph) -> list[Dynamics]:
    panel, moments, size = design.panel, graph.moments, design.n_variables
    n_modes, found = len(moments.counts), graph.overall["significant"]
    members = np.vstack([np.ones(n_modes), np.eye(n_modes)[: n_modes * (n_modes > 1)]])
    joint, rows = np.tensordot(members, moments.joint, 1), members @ moments.counts
    wider = np.ones((len(rows), size, size))
    wider[:, : panel.n_targets] = np.tensordot(
        members * moments.counts / rows[:, None], moments.inflation, 1
    )
    explained = (np.arange(size) < panel.n_targets) & ~panel.preparation.having("on/off")
    noise, terms, coefs, roots = np.zeros_like(wider), [], [], []
    for target in range(size):
        sources = np.flatnonzero(found[target] & explained[target])
        columns, labels = _columns(design, graph, target, sources)
        # Curves go first, so that the last block of the root is that of the straight terms alone.
        order = np.argsort(labels[2] >= 0, kind="stable")
        columns, labels, bent = columns[order], labels[:, order], np.count_nonzero(labels[2] < 0)
        past, cross = joint[:, columns[:, None], columns], joint[:, columns, target, None]
        root = inverse_root(past + (1e-9 * past + 1e-9) * np.eye(len(columns)))
        estimate = (root.mT @ (root @ cross))[..., 0]
        left = np.maximum(joint[:, target, target] - np.vecdot(estimate, cross[..., 0]), 1e-12)
        noise[:, target, target] = left / np.maximum(rows - len(columns), 1)
        doubt = np.sqrt(noise[:, target, [target]] * np.maximum(wider[:, target, labels[1]], 1))
        for source in np.unique(labels[1, :bent]):
            curve = estimate * ((labels[2] < 0) & (labels[1] == source))
            noise[:, target, source] += np.einsum("si,sij,sj->s", curve, past, curve) / rows
        terms.append(labels[:, bent:])
        coefs.append(estimate[:, bent:])
        roots.append(root.mT[:, bent:, bent:] * doubt[:, bent:, None])
    variance, every = joint.diagonal(0, 1, 2)[:, :size] / rows[:, None], np.hstack(coefs)
    some = slice(None, None, len(panel.rows) // 5000 + 1)
    whole = np.nanvar(
        panel.values[some] + (0 if panel.pattern is None else panel.pattern[some]), axis=0
    )
    overall, *by_mode = (
        Dynamics(
            names=panel.names,
            scale=panel.preparation.scale,
            step=panel.step,
            rows=max(float(rows[at]), 4.0),
            terms=np.hstack(terms),
            coefs=every[at],
            roots=tuple(it[at] for it in roots),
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
    )
    return [_of_plant(overall, graph.plant) if graph.plant else overall, *by_mode]


def _columns(design: Design, graph: Graph, target: int, sources: Ints) -> tuple[Ints, Ints]:
    """Columns of the moments, and the target, source and lag of each. A curve's lag is -1."""
    moments, links = graph.moments, graph.links
    extras = [
        it for it in links.extras if it.target == target and {*it.sources} <= {target, *sources}
    ]
    far = {it.sources[0] for it in extras if it.lag > design.terms.depth}
    recent = [at for at in sources.tolist() if at not in far or _acts_soon(graph, target, at)]
    own = len(design.lags) if target < design.panel.n_targets else 1
    parts = [(moments.lagged[target, :own], target, design.lags[:own])]
    parts += [(moments.lagged[at], at, design.lags) for at in recent]
    for it in extras:
        lags = (it.lag if it.shape == "line" else -1,) * it.width
        parts.append((moments.columns(it), max(it.sources, key=lambda at: at != target), lags))
    labels = [(target, source, lag) for _, source, lags in parts for lag in lags]
    return np.concatenate([it[0] for it in parts]), np.array(labels).T


def _acts_soon(graph: Graph, target: int, source: int) -> bool:
    squares = (graph.links.coefs / graph.links.errors)[:, target, source] ** 2
    return bool(chdtrc(len(squares), squares.sum(axis=0).max()) * squares.shape[1] < _ALSO_RECENT)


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
        far = plain.terms[2, old] > plant.order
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
