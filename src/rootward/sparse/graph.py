"""The graph of a record that no switching model fits, from one sparse equation for each tag."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rootward.data.terms import Terms
from rootward.links.discoveries import probability_from
from rootward.links.dynamics import Equations, Solved, dynamics_of
from rootward.links.graph import Graph, without_spikes
from rootward.links.residuals import check_residuals, partial_correlations, squares_of
from rootward.links.same_row import same_row_of
from rootward.links.switches import switch_links
from rootward.links.verdict import Columns, verdicts
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.notes import note
from rootward.runtime.progress import stage
from rootward.sparse.agreement import Examined, examined
from rootward.sparse.dynamics import as_input, by_lag
from rootward.sparse.equation import Equation
from rootward.sparse.regression import Modes
from rootward.sparse.rows import Rows, each_target, news_of
from rootward.sparse.search import Search
from rootward.sparse.spans import Past, Span, sources, width
from rootward.structure.extras import Extra, Series
from rootward.switching.choice import Lasting
from rootward.switching.design import Design
from rootward.switching.notes import cell_notes
from rootward.switching.sampling import sample_rows

# The spells of a long record, on which terms are chosen, suit this many lags.
_SAMPLED_DEPTH = 40


class _Found(NamedTuple):
    equations: dict[int, Examined]
    gains: Floats
    """(target, source): the strength that each would have, if it is in no equation."""
    rows: Ints
    """Those that the search used."""
    errors: Floats
    """(row, target), over each one's noise level."""
    same_row: tuple[Floats, Floats]


@stage("Testing the links", share=0.6)
def sparse_graph(fit: Lasting, fdr: float, *, automatic: bool) -> Graph:
    """With `automatic` lags, each link has its own."""
    design, panel, size = fit.design, fit.design.panel, fit.design.n_variables
    news, modes = news_of(design), Modes(fit.probability.argmax(axis=1), fit.n_modes)
    explained = news.any(axis=1)
    # Lines would pass for a clock, and explain whatever drifts. A set point's steps are sharp.
    blank = ~explained & (np.arange(size) < panel.n_targets) & panel.preparation.having("reading")
    design = replace(design, terms=Terms.of(panel, design.lags, design.terms.allowed & ~blank))
    switches = switch_links(without_spikes(design), design.terms, automatic=automatic)
    series, lags = Series.of(design), None if automatic else design.lags

    def rows(*, fading: bool) -> Rows:
        return Rows(design, Past.of(series, lags, fading=fading), design.rows, news[:, design.rows])

    found = _found(rows(fading=True), modes, automatic)
    overall, by_mode = verdicts(panel, *_tests(design, found, fit.n_modes), switches, fdr)
    real, fits, levelled = overall["significant"], found.equations, rows(fading=False)
    solved, bent = _solved(levelled, fits, modes, real), squares_of(series, found.rows)
    left = np.array([it.noise[0, at] for at, it in enumerate(solved.solved)])
    share = (explained * (1 - left / (solved.variance[0] + 1e-300)))[: panel.n_targets]
    return Graph(
        overall=overall,
        by_mode=by_mode,
        lags=lags or tuple(range(1, _depth(fits, real, levelled.past) + 1)),
        vars=[],
        dynamics=dynamics_of(design, solved, real, None),
        series=series.thinned(),
        curves={key: it for each in fits.values() for key, it in _curves(each).items()},
        plant=None,
        same_row=found.same_row,
        checks=check_residuals(found.errors, bent - bent.mean(axis=0), share),
        bound=sum(it.log_likelihood for it in fits.values()),
        converged=True,
        notes=(
            *cell_notes(design),
            note("own noise"),
            *[note("no news", panel.preparation.named(blank))] * bool(blank.any()),
        ),
    )


def _found(rows: Rows, modes: Modes, automatic: bool) -> _Found:
    search, same_row = _searched(rows, automatic)

    def examine(equation: Equation) -> Examined:
        if search.rows is not rows:
            equation = Equation.fitted(rows, equation.target, equation.terms)
        return examined(rows, equation, modes)

    done = each_target(rows, examine, list(search.equations.values()), "Testing the links", 0.1)
    errors = _standard_errors(search)
    return _Found({it.target: it for it in done}, search.gains, search.rows.rows, errors, same_row)


def _searched(rows: Rows, automatic: bool) -> tuple[Search, tuple[Floats, Floats]]:
    """The terms, chosen on spells of a long record, and the errors' partial correlations."""
    design, panel = rows.design, rows.design.panel
    if (sample := sample_rows(panel, design.scales, _SAMPLED_DEPTH)) is not None:
        # A tag that seldom has news keeps enough of it.
        chosen = np.isin(rows.rows, sample)
        for read in rows.read:
            chosen[np.flatnonzero(read)[: 1000 * (read[chosen].sum() < 1000)]] = True
        rows = Rows(design, rows.past, rows.rows[chosen], rows.read[:, chosen])
    search, never = Search.begun(rows), np.zeros_like(design.terms.allowed)
    if not search.equations:
        return search, _same_row(search)
    search = search.revised([], never)
    search = search.revised(extras := search.extras(far=automatic), never)
    errors = np.zeros((len(rows.rows), panel.n_targets))
    errors[:, search.targets] = np.array([it.errors for it in search.equations.values()]).T
    together = same_row_of(panel, design.terms, rows.past.series, rows.rows, errors, search.gains)
    held = {(at, *sources(term)) for at, it in search.equations.items() for term in it.terms}
    extras = [it for it in extras if (it.target, *it.sources) in held]
    return search.revised(extras, together.directed), _same_row(search)


def _standard_errors(search: Search) -> Floats:
    """(row, target): each over its own noise level."""
    errors = np.zeros((search.rows.design.panel.n_targets, len(search.rows.rows)))
    for target, equation in search.equations.items():
        errors[target] = equation.errors * np.sqrt(equation.weights)
    variance = np.vecdot(errors, errors) / np.maximum(np.count_nonzero(errors, axis=1), 1)
    return np.asarray(errors.T / np.sqrt(variance + 1e-300))


def _same_row(search: Search) -> tuple[Floats, Floats]:
    errors = _standard_errors(search)
    read, one = (errors != 0).astype(np.float32), np.ones(1)
    dof = read.T @ read - errors.shape[1] - 2.0
    return partial_correlations(
        (errors.T @ errors + np.eye(errors.shape[1]))[None], one, dof[None], one
    )


def _tests(design: Design, found: _Found, n_modes: int) -> tuple[list[Columns], Floats]:
    """A source that is not in the equation has a p-value of 1, and the strength it would have."""
    shape = (n_modes + 1, *found.gains.shape)
    strength, gain, error = np.zeros((3, *shape))
    p, p_same = np.ones(shape), np.ones(shape[1:])
    delay, curved = np.ones(shape[1:], dtype=np.int64), np.zeros(shape[1:], dtype=bool)
    strength[:] = found.gains
    for target, equation in found.equations.items():
        regression = equation.regression
        count = np.maximum(regression.counts, 1)
        error[:, target] = np.sqrt(regression.squares[:, None]) / np.outer(
            count, design.scales.change
        )
        for source, link in equation.links.items():
            at = target, source
            strength[:, *at], p[:, *at] = link.strength, link.p
            gain[:, *at], error[:, *at] = link.gain, link.error
            delay[at], curved[at], p_same[at] = link.delay, link.curved, link.p_same
    tested = design.terms.links & np.isin(np.arange(len(delay)), list(found.equations))[:, None]
    p[:, ~tested] = np.nan
    columns = [
        {
            "strength": strength[at],
            "delay": delay * tested,
            "p": p[at],
            "probability": probability_from(p[at]),
            "gain": gain[at],
            "error": error[at],
            "curved": curved,
        }
        for at in range(n_modes + 1)
    ]
    return columns, p_same


def _solved(rows: Rows, fits: dict[int, Examined], modes: Modes, found: Bools) -> Equations:
    size, counts = len(found), np.bincount(modes.labels, minlength=modes.size)
    scopes = 1 + modes.size * (modes.size > 1)

    def solve(at: int) -> tuple[Solved, Floats]:
        column = rows.past.series.values[:, at]
        values = column[rows.rows]
        variance = modes.means((values - modes.means(values)[-modes.size :][modes.labels]) ** 2)
        if at not in fits:
            return as_input(at, column, scopes, size), variance
        return by_lag(rows, fits[at], found[at], modes), variance

    solved, variances = zip(
        *each_target(rows, solve, range(size), "Testing the links", 0.1), strict=True
    )
    total = np.r_[counts.sum(), counts][:scopes].astype(float)
    return Equations(
        list(solved), total, np.array(variances).T, np.isin(np.arange(size), list(fits))
    )


def _depth(fits: dict[int, Examined], found: Bools, past: Past) -> int:
    """The furthest lag of any link's spans. Dead times lie beyond."""
    spans = [(at, it) for at, each in fits.items() for it in each.terms if isinstance(it, Span)]
    return max([1, *(it.far for at, it in spans if found[at, it.source] and it[1:] in past.ladder)])


def _curves(equation: Examined) -> dict[Extra, Floats]:
    ends = np.cumsum([width(it) for it in equation.terms])
    pairs = zip(equation.terms, np.split(equation.regression.coefs[0], ends[:-1]), strict=True)
    return {term: coefs for term, coefs in pairs if isinstance(term, Extra)}
