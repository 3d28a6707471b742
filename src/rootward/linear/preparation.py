"""From screened data to a Sample, without the shared patterns that would pass for links."""

from dataclasses import replace

import numpy as np

from rootward.data.record import Name, Record
from rootward.data.screening import Screened
from rootward.linear.moments import places
from rootward.linear.sample import Sample
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.errors import DataError
from rootward.text.phrases import in_brief

# Drift is judged on the means of this many blocks of rows.
BLOCKS = 50
# Von Neumann's ratio of those means is 2 for noise, and below this for 99% of random walks.
WANDERING_RATIO = 0.5
TREND_T_VALUE = 4.5
# Less its polynomial, a random walk still has a ratio below this, and this share of its variance.
WALK_RATIO, WALK_SHARE = 1.6, 0.02
HIGHEST_DEGREE, ROWS_PER_DEGREE = 8, 25
# Shorter trials lose more to the bias of estimating their own levels than they gain.
SHORTEST_LEVELLED_TRIAL = 30


def trial_bounds(record: Record) -> Ints:
    """Trial i is rows bounds[i]:bounds[i + 1]. One trial may hold several stretches."""
    opens = np.zeros(len(record.values) + 1, dtype=bool)
    opens[[0, -1]] = True
    for level in range(record.index.nlevels - 1):
        opens[1:-1] |= np.diff(record.index.codes[level]) != 0
    return np.flatnonzero(opens)


def prepare(
    screened: Screened,
    *,
    remove_evoked: bool = False,
    drift: bool = True,
    conditions: Ints | None = None,
) -> tuple[Sample, list[str]]:
    """The sample to fit, and a note on each thing that was done to it.

    Trials with different `conditions`, numbered from 0, have different evoked responses.
    """
    values, trials = screened.values, trial_bounds(screened.record)
    complete = ~np.isnan(values @ np.ones(values.shape[1]))
    seen = None if complete.all() else ~np.isnan(values)
    sample = Sample(
        values=values if seen is None else np.where(seen, values, 0.0),
        complete=complete,
        bounds=screened.record.bounds,
        stale=screened.stale,
        wandering=np.zeros(values.shape[1], dtype=bool),
        names=screened.names,
        echoes=screened.echoes,
    )
    notes = []
    if remove_evoked:
        sample = _without_evoked(sample, seen, trials, conditions)
        notes.append("The mean across trials, the evoked response, was removed from each trial.")
    if drift and _levels_differ(sample.values, seen, trials):
        levels = _span_means(sample.values, seen, trials).repeat(np.diff(trials), axis=0)
        sample = _less(sample, seen, levels, spent=len(trials) - 1)
        notes.append("The trials sit at different levels, so each trial's own mean was removed.")
    if drift:
        blocks = np.linspace(0, len(values), min(BLOCKS, len(values) // 2) + 1).astype(int)
        means = _span_means(sample.values, seen, blocks)
        wandering, trending = _drifting(means)
        if (drifting := wandering | trending).any():
            degree = min(1 + len(values) // ROWS_PER_DEGREE, HIGHEST_DEGREE)
            # A curve fitted to mere random walks makes their tests liberal.
            degree = 1 if _only_walks(means[:, drifting], degree) else degree
            sample = _less(sample, seen, _trends(sample.values, seen, degree), spent=degree)
            sample = replace(sample, wandering=wandering)
            names = in_brief(
                str(screened.record.names[i]) for i in np.sort(screened.columns[drifting])
            )
            notes.append(
                f"Drift or a trend in {names} would pass for links. Every variable's smooth trend "
                "was removed, and those that wander have one more lag, which is not tested."
            )
    return sample, notes


def input_order(screened: Screened) -> tuple[Ints, list[Name]]:
    """The internal positions of the variables in the input's order, and their names."""
    order = np.argsort(screened.columns)
    return order, [screened.record.names[column] for column in screened.columns[order]]


def _less(sample: Sample, seen: Bools | None, pattern: Floats, spent: int) -> Sample:
    """The sample without a pattern that took `spent` numbers for each variable to estimate."""
    values = np.subtract(sample.values, pattern, out=pattern)
    if seen is not None:
        values *= seen
    return replace(sample, values=values, free_share=sample.free_share * (1 - spent / len(values)))


def _without_evoked(
    sample: Sample, seen: Bools | None, trials: Ints, conditions: Ints | None
) -> Sample:
    if len(trials) < 3:
        raise DataError("remove_evoked needs at least two trials. Pass epochs, or name trial=.")
    place = places(trials)
    if conditions is not None:
        place += conditions.repeat(np.diff(trials)) * np.diff(trials).max()
    counts = np.bincount(place)
    order = np.argsort(place, kind="stable")
    spans = np.concatenate([[0], counts.cumsum()])
    evoked = _span_means(sample.values[order], None if seen is None else seen[order], spans)
    # A row that only one trial reaches is its own mean, and nothing is left of it.
    sample = replace(sample, complete=sample.complete & (counts[place] > 1))
    return _less(sample, seen, evoked[place], spent=int(np.count_nonzero(counts)))


def _span_means(values: Floats, seen: Bools | None, bounds: Ints) -> Floats:
    """(span, variable): the mean of each span's readings, or 0 if it has none."""
    from scipy.sparse import csr_array

    members = csr_array((np.ones(len(values)), np.arange(len(values)), bounds))
    counts = np.diff(bounds)[:, None] if seen is None else members @ seen
    means: Floats = (members @ values) / np.maximum(counts, 1)
    return means


def _levels_differ(values: Floats, seen: Bools | None, trials: Ints) -> bool:
    """Whether some variable differs far more between trials than between the halves of one."""
    from scipy.special import fdtri

    count = len(trials) - 1
    if count < 2 or np.median(np.diff(trials)) < SHORTEST_LEVELLED_TRIAL:
        return False
    halves = np.sort(np.concatenate([trials, (trials[1:] + trials[:-1]) // 2]))
    first, second = _span_means(values, seen, halves).reshape(count, 2, -1).swapaxes(0, 1)
    between, within = np.var(first + second, axis=0, ddof=1), np.var(first - second, axis=0, ddof=1)
    chance = fdtri(count - 1, count - 1, 1 - 1e-3 / values.shape[1])
    # Few trials make the F-test weak, but levels that dwarf all other variation need no test.
    plain = between > np.var(values[:: len(values) // 2048 + 1], axis=0)
    return bool(((between > max(chance, 2) * within) | (plain & (between > 10 * within))).any())


def _drifting(means: Floats) -> tuple[Bools, Bools]:
    """Which variables wander, and which have a slope, by the means of blocks of rows."""
    blocks, means = len(means), means - means.mean(axis=0)
    time = np.arange(blocks) - (blocks - 1) / 2
    slope = time @ means / (time @ time)
    left = means - np.outer(time, slope)
    ratio, left_ratio = _von_neumann(means), _von_neumann(left)
    # An autocorrelation ρ = 1 − ratio / 2 widens the slope's variance by (1 + ρ) / (1 − ρ).
    variance = (left**2).sum(axis=0) / (blocks - 2) * np.maximum(4 / left_ratio - 1, 1)
    trending = slope**2 * (time @ time) > TREND_T_VALUE**2 * variance + 1e-20
    # Where one variable plainly wanders, the slow ones beside it lose the benefit of the doubt.
    return (ratio < 2 * WANDERING_RATIO) & (ratio < WANDERING_RATIO).any(), trending


def _only_walks(means: Floats, degree: int) -> bool:
    """Whether no variable follows a curve any more closely than a random walk does by chance."""
    off_line, off_curve = (means - _trends(means, None, each) for each in (1, degree))
    rough = off_curve.var(axis=0) > WALK_SHARE * off_line.var(axis=0)
    return bool((rough & (_von_neumann(off_curve) < WALK_RATIO)).all())


def _von_neumann(centred: Floats) -> Floats:
    steps = (np.diff(centred, axis=0) ** 2).sum(axis=0)
    return np.asarray((steps + 1e-20) / ((centred**2).sum(axis=0) + 1e-20))


def _trends(values: Floats, seen: Bools | None, degree: int) -> Floats:
    """Each variable's least-squares polynomial in time."""
    basis = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(values)), degree)
    if seen is None:
        normal = basis.T @ basis
    else:
        normal = np.array([basis[rows].T @ basis[rows] for rows in seen.T])
    weights = np.linalg.pinv(normal) @ (values.T @ basis)[..., None]
    return np.asarray(basis @ weights[..., 0].T)
