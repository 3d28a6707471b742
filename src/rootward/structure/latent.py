"""The search for hidden causes, sensor noise and continuous links that explain other links away."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from rootward.linear.var import Var
from rootward.runtime.arrays import Bools, Floats
from rootward.runtime.progress import stage
from rootward.structure.parameters import MOST_HIDDEN, Kind
from rootward.structure.search import Structure, fitted, polished, thinned
from rootward.structure.whittle import Point, Spectrum

DEEPEST, MOST_PARAMETERS, MOST_VARIABLES = 6, 1500, 64
_THINNING, _POLISHING = 24, 5
_CROWDED, _TRAPEZOID, _DECISIVE = 2.5, 7.0, 3.0
# What each kind pays, in units of ln T + 2. A tie in the same row goes to the undirected reading.
_PRICES = {
    Kind.LINK: 1.0,
    Kind.NOISE: 1.1,
    Kind.ROUGH: 0.5,
    Kind.SENSOR: 0.4,
    Kind.PUSH: 0.7,
    Kind.OFFSET: 0.7,
    Kind.POLE: 0.0,
}
_SAME_ROW, _CONTINUOUS, _CAUSE = 1.2, 1.1, 3.0
# A cause that fewer tags feel cannot be told from a link between them.
_FEWEST_FEELING = 3
# A cause with no longer a memory than this is only correlated noise.
WHITE = 0.3
_MIXED = 0.25, 0.95
_POLES = (0.0, 0.6, 0.9, 0.98)
# Beyond this deviance for each number in the autoregression, no such model describes the record.
_MISFIT = 4.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Clues:
    """What the autoregression suggests. Arrays are (target, source)."""

    var: Var
    """In units of each innovation."""
    rows: float
    strong: Bools
    """(lag, target, source): its clear coefficients."""
    allowed: Bools
    pairs: Bools
    directed: Bools
    """Same-row links whose direction is known already."""

    @property
    def price(self) -> float:
        return float(np.log(self.rows) + 2)


def find_structure(clues: Clues) -> Structure | None:
    """None where the record is too wide, or no sparse structure has its spectrum."""
    try:
        return _find_structure(clues)
    except np.linalg.LinAlgError:
        # Tags that determine one another leave the spectrum singular.
        return None


def _find_structure(clues: Clues) -> Structure | None:
    depth = int(np.clip(len(clues.var.coefs), 2, DEEPEST))
    size = len(clues.allowed)
    spectrum = Spectrum.of(clues.var, clues.rows, depth)
    generous = _generous(clues, spectrum)
    if generous.sum() > MOST_PARAMETERS:
        return None

    def searched(start: Structure, generous: Bools = generous) -> Structure:
        layout = spectrum.layout
        ways = layout.kind * MOST_HIDDEN + layout.column
        loadings = layout.loadings & np.isin(ways, ways[start.active & layout.loadings])
        active = (start.active | generous | loadings) & (start.penalty < np.inf)
        thin = thinned(Structure(start.point, active, start.penalty), _THINNING)
        return polished(Structure(thin.point, thin.active, _tolerant(thin, clues)), _POLISHING)

    with stage("Looking for hidden causes and sensor noise"):
        # Links would hide a cause from the search, so each is first found in a model without them.
        bare = fitted(_bare(clues, spectrum), 8)
        best, layout = searched(bare), spectrum.layout
        lagged = layout.crosses & (layout.lag <= layout.depth)
        # Terms at single lags can stand in for a continuous link that runs the other way.
        if _MIXED[0] < _continuous_share(best) < _MIXED[1]:
            best = min(best, searched(bare, generous & ~lagged), key=lambda it: it.cost)
        if best.point.deviance > _MISFIT * clues.var.coefs.size + 100:
            return None
        # Continuous links that are few, and need no second lag, leave nothing for a cause to do.
        enough = _continuous_share(best) > 0.75 and len(clues.var.coefs) == 1
        enough &= not is_crowded(best.active & layout.crosses, size)
        for count in range(0 if enough else min(MOST_HIDDEN, size // _FEWEST_FEELING)):
            bare = _with_cause(bare, count, clues.price)
            trial = searched(bare)
            if _cost(trial, clues) < _cost(best, clues) - clues.price:
                best = trial
            # While links are still crowded, two causes may do what one could not.
            elif count > hidden_causes(best).sum() or not is_crowded(
                best.active & spectrum.layout.crosses, size
            ):
                break
        best = _without_slight_causes(best)
        if hidden_causes(best).any():
            again = _without_slight_causes(searched(best))
            best = min(best, again, key=lambda it: _cost(it, clues))
            # Only with the causes known can it show that every link is continuous.
            if 0 < _continuous_share(best) < _MIXED[1] and (start := _as_flows(best)):
                again = _without_slight_causes(searched(start, generous & ~lagged))
                best = min(best, again, key=lambda it: _cost(it, clues))
        return _without_stray_flows(_undirected_where_unsettled(polished(best), clues))


def _as_flows(now: Structure) -> Structure | None:
    """With one continuous term in place of each link's lags, if that is a model at all."""
    spectrum, layout, active = now.point.spectrum, now.point.spectrum.layout, now.active.copy()
    lagged = layout.crosses & (layout.lag <= layout.depth)
    layout.part(active, Kind.LINK)[-1] = layout.part(active & layout.crosses, Kind.LINK).any(axis=0)
    point, active = Point(spectrum, now.values * ~lagged), active & ~lagged & (now.penalty < np.inf)
    return fitted(Structure(point, active, now.penalty), 6) if point.deviance < np.inf else None


def _continuous_share(now: Structure) -> float:
    layout = now.point.spectrum.layout
    lags = layout.lag[now.active & layout.crosses]
    return np.count_nonzero(lags > layout.depth) / max(len(lags), 1)


def is_crowded(links: Bools, size: int) -> bool:
    return bool(links.sum() > _CROWDED * size)


def feeling(structure: Structure) -> Bools:
    """(variable, cause)."""
    part = structure.point.spectrum.layout.part
    return np.asarray((part(structure.active, Kind.PUSH) | part(structure.active, Kind.OFFSET))[0])


def hidden_causes(structure: Structure) -> Bools:
    return np.asarray(feeling(structure).any(axis=0))


def _cost(structure: Structure, clues: Clues) -> float:
    return float(structure.cost + _CAUSE * clues.price * hidden_causes(structure).sum())


def _penalties(clues: Clues, spectrum: Spectrum) -> Floats:
    layout, own = spectrum.layout, np.eye(len(clues.allowed), dtype=bool)
    penalty = clues.price * np.array(list(_PRICES.values()))[layout.kind]
    links, noise = layout.part(penalty, Kind.LINK), layout.part(penalty, Kind.NOISE)[0]
    links[0] *= _SAME_ROW
    links[-1] *= _CONTINUOUS
    links[:, ~clues.allowed] = np.inf
    links[0, own | clues.directed.T] = links[-1, own | clues.directed.T] = np.inf
    links[1, own], noise[own] = 0, 0
    noise[np.triu(~own) | clues.directed | clues.directed.T] = np.inf
    penalty[layout.kind >= Kind.PUSH] = np.inf
    return np.asarray(penalty)


def _generous(clues: Clues, spectrum: Spectrum) -> Bools:
    layout, own = spectrum.layout, np.eye(len(clues.allowed), dtype=bool)
    active = layout.kind == Kind.SENSOR
    links, strong = layout.part(active, Kind.LINK), clues.strong[: layout.depth]
    links[1 : 1 + len(strong)] = strong
    links[1] |= clues.strong.any(axis=0) | clues.pairs
    links[0] = links[-1] = clues.pairs
    links[1 : min(3, layout.depth) + 1, own] = True
    return np.asarray(active)


def _bare(clues: Clues, spectrum: Spectrum) -> Structure:
    """Each tag by itself: one lag, and a little sensor noise."""
    layout, penalty = spectrum.layout, _penalties(clues, spectrum)
    values, own = np.zeros(len(layout)), np.eye(layout.size, dtype=bool)
    power = spectrum.weights[:, None] * (np.abs(spectrum.root) ** 2).sum(axis=2)
    memory = spectrum.shift.real @ power / power.sum(axis=0)
    layout.part(values, Kind.LINK)[1, own] = memory
    layout.part(values, Kind.NOISE)[0, own] = power.sum(axis=0) * (1 - memory**2)
    layout.part(values, Kind.SENSOR)[:] = 0.02
    return Structure(Point(spectrum, values), values != 0, penalty)


def _with_cause(now: Structure, cause: int, price: float) -> Structure:
    """One more, in the equations or in the readings, whichever fits better."""
    spectrum, layout, trials = now.point.spectrum, now.point.spectrum.layout, []
    mine, penalty = (layout.kind >= Kind.PUSH) & (layout.column == cause), now.penalty.copy()
    penalty[mine] = price * _PRICES[Kind.PUSH] * layout.loadings[mine]
    for kind in (Kind.PUSH, Kind.OFFSET):
        values, (pole, loadings) = now.values.copy(), _likeliest_cause(now.point, kind)
        layout.part(values, kind)[0, :, cause] = loadings
        layout.part(values, Kind.POLE)[0, 0, cause] = pole
        active = now.active | mine & ((layout.kind == kind) | ~layout.loadings)
        trials.append(fitted(Structure(Point(spectrum, values), active, penalty), 8))
    return min(trials, key=lambda it: it.point.deviance)


def _likeliest_cause(point: Point, kind: Kind) -> tuple[float, Floats]:
    """The pole and loadings at which the score for its variance is largest: an eigenvector."""
    spectrum, found = point.spectrum, []
    first = 0 if kind == Kind.PUSH else 2 * spectrum.layout.size
    entries = point.vectors[:, :, first : first + spectrum.layout.size]
    excess, usual = (
        (entries.conj().mT @ point.misfit @ entries).real,
        (entries.conj().mT @ entries).real,
    )
    for pole in _POLES:
        power = 1 / np.abs(1 - pole * spectrum.shift) ** 2
        scores, ways = eigh(
            *(np.tensordot(spectrum.weights * power, it, 1) for it in (excess, usual))
        )
        score, way = max(scores[-1], 1e-3), ways[:, -1]
        information = spectrum.weights @ (power * (usual @ way @ way)) ** 2
        found.append((score**2 / information, pole, way * np.sqrt(score / information)))
    return max(found, key=lambda it: it[0])[1:]


def _without(now: Structure, barred: Bools, added: Bools | None = None) -> Structure:
    point = Point(now.point.spectrum, now.values * ~barred)
    if point.deviance == np.inf:
        return now
    active = now.active & ~barred if added is None else now.active & ~barred | added
    return polished(Structure(point, active, np.where(barred, np.inf, now.penalty)))


def _without_slight_causes(now: Structure) -> Structure:
    layout = now.point.spectrum.layout
    slight = np.flatnonzero(feeling(now).sum(axis=0) < _FEWEST_FEELING)
    barred = (layout.kind >= Kind.PUSH) & np.isin(layout.column, slight)
    return _without(now, barred) if (barred & now.active).any() else now


def _without_stray_flows(now: Structure) -> Structure:
    """Where noises are correlated anyway, a continuous link is only a cheaper lagged one."""
    layout = now.point.spectrum.layout
    flows = layout.crosses & (layout.lag > layout.depth)
    white = np.flatnonzero(layout.part(now.values, Kind.POLE)[0, 0] <= WHITE)
    shared = (layout.kind == Kind.NOISE) & ~layout.variances
    correlated = shared | (layout.kind == Kind.PUSH) & np.isin(layout.column, white)
    if not 0 < (now.active & flows).sum() <= (now.active & correlated).sum():
        return now
    lagged = np.zeros_like(flows)
    layout.part(lagged, Kind.LINK)[1] = layout.part(now.active, Kind.LINK)[-1]
    same_row = layout.crosses & (layout.lag == 0) & ~now.active
    return _without(now, flows | same_row, lagged)


def trapezoid_error(structure: Structure) -> Floats:
    """(target, source): the χ² of the terms that the trapezoid rule leaves out, two links apart."""
    spectrum = structure.point.spectrum
    flows = np.abs(spectrum.layout.part(structure.values, Kind.LINK)[-1])
    return np.asarray(spectrum.rows * ((flows + flows.T) @ (flows + flows.T) / _TRAPEZOID) ** 2)


def _tolerant(now: Structure, clues: Clues) -> Floats:
    layout, penalty = now.point.spectrum.layout, _penalties(clues, now.point.spectrum)
    layout.part(penalty, Kind.LINK)[:] += np.minimum(
        trapezoid_error(now), 4 * clues.price
    ) * ~np.eye(layout.size, dtype=bool)
    return np.where(layout.kind == Kind.LINK, penalty, now.penalty)


def _undirected_where_unsettled(now: Structure, clues: Clues) -> Structure:
    """A same-row link that correlated noise would replace at no loss has no direction."""
    layout, index = now.point.spectrum.layout, np.arange(len(now.active))
    links, noise = layout.part(index, Kind.LINK)[0], layout.part(index, Kind.NOISE)[0]
    if not (doubted := now.active[links] & ~clues.directed).any():
        return now
    tags = doubted.any(axis=0) | doubted.any(axis=1) | clues.pairs.any(axis=0)
    rivals = np.isin(index, noise[np.outer(tags, tags)]) & (now.penalty < np.inf)
    wider = Structure(now.point, now.active | rivals, now.penalty)
    at, needed = np.searchsorted(wider.chosen, links[doubted]), _DECISIVE * clues.price
    unsettled = np.zeros_like(doubted)
    unsettled[doubted] = now.values[links[doubted]] ** 2 < needed * wider.covariance[at, at]
    if not unsettled.any():
        return now
    pairs = unsettled | unsettled.T
    barred = np.isin(index, links[~now.active[links] | pairs])
    left = _without(now, barred, np.isin(index, noise[np.tril(pairs)]) & rivals)
    return now if left is now else _undirected_where_unsettled(left, clues)
