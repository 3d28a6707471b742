"""The graph of a record that no switching model fits, from one sparse equation for each tag."""

from dataclasses import replace

import numpy as np

from rootward.data.terms import Terms
from rootward.links.discoveries import probability_from
from rootward.links.dynamics import Equations, Solved, dynamics_of
from rootward.links.graph import Graph, without_spikes
from rootward.links.residuals import check_residuals, partial_correlations, squares_of
from rootward.links.same_row import same_row_of
from rootward.links.switches import switch_links
from rootward.links.verdict import Columns, verdicts
from rootward.runtime.arrays import Bools, Floats
from rootward.runtime.notes import note
from rootward.runtime.parallel import parallel_map
from rootward.runtime.progress import stage
from rootward.sparse.agreement import Link, examined
from rootward.sparse.dynamics import as_input, by_lag
from rootward.sparse.equation import Equation
from rootward.sparse.regression import Modes, Regression
from rootward.sparse.rows import Rows, news_of
from rootward.sparse.search import Search
from rootward.sparse.spans import Past, Span, sources, width
from rootward.structure.extras import Extra, Series
from rootward.switching.choice import Lasting
from rootward.switching.notes import cell_notes
from rootward.switching.sampling import sample_rows

# The spells of a long record, on which terms are chosen, suit this many lags.
_SAMPLED_DEPTH = 60

Examined = dict[int, tuple[Equation, Regression, dict[int, Link]]]


@stage("Testing the links", share=0.6)
def sparse_graph(fit: Lasting, fdr: float, *, automatic: bool) -> Graph:
    """With `automatic` lags, each link has its own."""
    design, panel, size = fit.design, fit.design.panel, fit.design.n_variables
    news, series, modes = (
        news_of(design),
        Series.of(design),
        Modes(fit.probability.argmax(axis=1), fit.n_modes),
    )
    explained = news.any(axis=1)
    # Lines would pass for a clock, and explain whatever drifts. A set point's steps are sharp.
    blank = ~explained & (np.arange(size) < panel.n_targets) & panel.preparation.having("reading")
    terms = Terms.of(panel, design.lags, design.terms.allowed & ~blank)
    design = replace(design, terms=terms)
    past = Past.of(series, None if automatic else design.lags)
    rows = Rows(design, past, design.rows, news[:, design.rows])
    search, reduced = _searched(rows, automatic)

    def examine(equation: Equation) -> tuple[Equation, Regression, dict[int, Link]]:
        if search.rows is not rows:
            equation = Equation.fitted(rows, equation.target, equation.terms)
        return equation, *examined(rows, equation, modes)

    equations = list(search.equations.values())
    done = parallel_map(
        examine, equations, label="Testing the links", share=0.1, n_jobs=design.n_jobs, local=True
    )
    fits = {it[0].target: it for it in done}
    tests, p_same = _tests(search, fits, fit.n_modes)
    switches = switch_links(without_spikes(design), terms, automatic=automatic)
    overall, by_mode = verdicts(panel, tests, p_same, switches, fdr)
    found = overall["significant"]
    solved = _solved(rows, fits, modes, found)
    sampled, errors = search.rows.rows, _standard_errors(search)
    bent = squares_of(series, sampled)
    left = np.array([it.noise[0, at] for at, it in enumerate(solved.solved)])
    share = (explained * (1 - left / (solved.variance[0] + 1e-300)))[: panel.n_targets]
    return Graph(
        overall=overall,
        by_mode=by_mode,
        lags=tuple(range(1, _depth(fits, found, past) + 1)) if automatic else design.lags,
        vars=[],
        dynamics=dynamics_of(design, solved, found, None),
        series=series,
        curves={key: it for each in fits.values() for key, it in _curves(*each[:2]).items()},
        plant=None,
        same_row=_same_row(reduced),
        checks=check_residuals(errors, bent - bent.mean(axis=0), share),
        bound=sum(_log_likelihood(*it[:2]) for it in fits.values()),
        converged=True,
        notes=(
            *cell_notes(design),
            note("own noise"),
            *[note("no news", panel.preparation.named(blank))] * bool(blank.any()),
        ),
    )


def _searched(rows: Rows, automatic: bool) -> tuple[Search, Floats]:
    """The terms, chosen on spells of a long record, and the errors before same-row links."""
    design, panel = rows.design, rows.design.panel
    if (sample := sample_rows(panel, design.scales, _SAMPLED_DEPTH)) is not None:
        # A tag that seldom has news keeps enough of it.
        chosen = np.isin(rows.rows, sample)
        for read in rows.read:
            chosen[np.flatnonzero(read)[: 1000 * (read[chosen].sum() < 1000)]] = True
        rows = Rows(design, rows.past, rows.rows[chosen], rows.read[:, chosen])
    search, never = Search.begun(rows), np.zeros_like(design.terms.allowed)
    if not search.equations:
        return search, _standard_errors(search)
    search = search.revised([], never)
    search = search.revised(extras := search.extras(far=automatic), never)
    errors = np.zeros((len(rows.rows), panel.n_targets))
    errors[:, search.targets] = np.array([it.errors for it in search.equations.values()]).T
    together = same_row_of(panel, design.terms, rows.past.series, rows.rows, errors, search.gains)
    held = {(at, *sources(term)) for at, it in search.equations.items() for term in it.terms}
    extras = [it for it in extras if (it.target, *it.sources) in held]
    return search.revised(extras, together.directed), _standard_errors(search)


def _standard_errors(search: Search) -> Floats:
    """(row, target): each over its own noise level."""
    errors = np.zeros((search.rows.design.panel.n_targets, len(search.rows.rows)))
    for target, equation in search.equations.items():
        errors[target] = equation.errors * np.sqrt(equation.weights)
    variance = np.vecdot(errors, errors) / np.maximum(np.count_nonzero(errors, axis=1), 1)
    return np.asarray(errors.T / np.sqrt(variance + 1e-300))


def _same_row(errors: Floats) -> tuple[Floats, Floats]:
    read, one = (errors != 0).astype(np.float32), np.ones(1)
    dof = read.T @ read - errors.shape[1] - 2.0
    return partial_correlations(
        (errors.T @ errors + np.eye(errors.shape[1]))[None], one, dof[None], one
    )


def _tests(search: Search, fits: Examined, n_modes: int) -> tuple[list[Columns], Floats]:
    """A source that is not in the equation has a p-value of 1, and the strength it would have."""
    design, shape = search.rows.design, (n_modes + 1, *search.gains.shape)
    strength, gain, error = np.zeros((3, *shape))
    p, p_same = np.ones(shape), np.ones(shape[1:])
    delay, curved = np.ones(shape[1:], dtype=np.int64), np.zeros(shape[1:], dtype=bool)
    strength[:] = search.gains
    for target, (_, regression, links) in fits.items():
        count = np.maximum(regression.counts, 1)
        error[:, target] = np.sqrt(regression.squares[:, None]) / np.outer(
            count, design.scales.change
        )
        for source, link in links.items():
            at = target, source
            strength[:, *at], p[:, *at] = link.strength, link.p
            gain[:, *at], error[:, *at] = link.gain, link.error
            delay[at], curved[at], p_same[at] = link.delay, link.curved, link.p_same
    tested = design.terms.links & (np.arange(len(delay)) < design.panel.n_targets)[:, None]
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


def _solved(rows: Rows, fits: Examined, modes: Modes, found: Bools) -> Equations:
    size, counts = len(found), np.bincount(modes.labels, minlength=modes.size)
    scopes, rows = 1 + modes.size * (modes.size > 1), replace(rows, past=rows.past.with_levels())

    def solve(at: int) -> tuple[Solved, Floats]:
        column = rows.past.series.values[:, at]
        values = column[rows.rows]
        variance = modes.means((values - modes.means(values)[-modes.size :][modes.labels]) ** 2)
        if at not in fits:
            return as_input(at, column, scopes, size), variance
        equation, _, links = fits[at]
        real = {source: it for source, it in links.items() if found[at, source]}
        return by_lag(rows, equation, real, modes), variance

    jobs = rows.design.n_jobs
    solved, variances = zip(
        *parallel_map(
            solve, range(size), label="Testing the links", n_jobs=jobs, local=True, share=0.1
        ),
        strict=True,
    )
    total = np.r_[counts.sum(), counts][:scopes].astype(float)
    return Equations(
        list(solved), total, np.array(variances).T, np.isin(np.arange(size), list(fits))
    )


def _depth(fits: Examined, found: Bools, past: Past) -> int:
    """The furthest lag of any link's spans. Dead times lie beyond."""
    spans = [(at, it) for at, each in fits.items() for it in each[0].terms if isinstance(it, Span)]
    return max([1, *(it.far for at, it in spans if found[at, it.source] and it[1:] in past.ladder)])


def _curves(equation: Equation, regression: Regression) -> dict[Extra, Floats]:
    parts = np.split(regression.coefs[0], np.cumsum([width(it) for it in equation.terms])[:-1])
    pairs = zip(equation.terms, parts, strict=True)
    return {term: coefs for term, coefs in pairs if isinstance(term, Extra)}


def _log_likelihood(equation: Equation, regression: Regression) -> float:
    count, weights = regression.counts[0], equation.weights[equation.weights > 0]
    return (
        float(
            np.log(weights).sum() - count * np.log(2 * np.pi * np.e * regression.squares[0] / count)
        )
        / 2
    )
