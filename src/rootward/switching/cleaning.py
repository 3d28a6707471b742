"""The model's judgement of spikes, for the estimators that have no model of them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from rootward.data.panel import Panel
from rootward.data.redundancy import row_blocks
from rootward.runtime.arrays import Bools, Floats, Ints, reduced
from rootward.runtime.notes import Note, note
from rootward.runtime.parallel import parallel_map

if TYPE_CHECKING:
    from rootward.switching.search import DenseFit

# Gaussian steps stay within this many times their mean size, and below this kurtosis.
_FURTHEST, _KURTOSIS = 8.0, 4.0
# Variables that are judged together. More would cost much, and add little.
_TOGETHER = 32


def find_spikes(panel: Panel) -> tuple[Bools, Floats] | None:
    """The (row, variable) spikes and the values with estimates for them, if there are any."""
    if not (wild := _has_wild_steps(panel)).any():
        return None
    # The engine takes a while to load, and clean data never needs it.
    from rootward.switching.search import fit_modes

    def fit(part: Panel) -> "DenseFit | None":
        return fit_modes(part, (1, 2), 1, seed=0, n_jobs=1)

    variables = (
        np.arange(panel.n_variables) if panel.n_variables <= _TOGETHER else np.flatnonzero(wild)
    )
    spikes, values = np.zeros(panel.values.shape, dtype=bool), panel.values.copy()
    for group, found in fits_by_group(panel, variables, fit):
        rows, column = found.design.cell_rows, found.design.column
        cells = np.flatnonzero(found.design.spikes[rows, column])
        spikes[rows[cells], group[column[cells]]] = True
        values[rows[cells], group[column[cells]]] = found.cells[cells]
    return (spikes, values) if spikes.any() else None


def fits_by_group(
    panel: Panel,
    variables: Ints,
    fit: Callable[[Panel], "DenseFit | None"],
    n_jobs: int = 1,
    share: float = 0,
) -> Iterator[tuple[Ints, "DenseFit"]]:
    """A few variables at a time, so that the cost is in proportion to their number."""

    def of_group(group: Ints) -> "DenseFit | None":
        part = panel.among(group)
        enough = part.n_targets and len(part.modelled_rows(2)) >= 10 * len(group) + 20
        return fit(part) if enough else None

    together = _TOGETHER if len(variables) <= _TOGETHER else _TOGETHER // 2
    groups = np.array_split(variables, max(-(-len(variables) // together), 1))
    fits = parallel_map(
        of_group, groups, label="Spikes and gaps", n_jobs=n_jobs, share=share, local=True
    )
    return ((group, found) for group, found in zip(groups, fits, strict=True) if found)


def without_spikes(panel: Panel) -> Panel:
    """Estimates take their place. As gaps, a few spikes would spoil most windows of many tags."""
    if (found := find_spikes(panel)) is None:
        return panel
    return replace(panel, values=found[1], notes=(*panel.notes, *spike_notes(panel, found[0])))


def spike_notes(panel: Panel, spikes: Bools) -> Iterator[Note]:
    counts = spikes.sum(axis=0)
    if worst := [at for at in np.argsort(-counts) if counts[at]]:
        yield note("spikes", (panel.names[at] for at in worst), counts=counts[worst].tolist())


def _has_wild_steps(panel: Panel) -> Bools:
    """(variable,): whether a target's changes from row to row are plainly not Gaussian."""
    longest, opens = np.zeros(panel.n_variables), np.zeros(len(panel.rows) + 1, dtype=bool)
    opens[panel.bounds] = True
    for rows in row_blocks(panel.values):
        block = panel.values[rows.start : rows.stop + 1]
        steps = np.abs(block[1:] - block[:-1])
        steps[opens[rows.start + 1 : rows.start + len(block)]] = 0
        longest = np.fmax(longest, reduced(np.fmax, steps)) if len(steps) else longest
    some = np.flatnonzero(~opens[:-1])[:: len(panel.rows) // 2000 + 1]
    sizes = np.nan_to_num(np.abs(panel.values[some] - panel.values[some - 1]))
    moves = np.maximum(np.count_nonzero(sizes, axis=0), 1)
    squares = sizes * sizes
    heavy = (
        moves * (squares * squares).sum(axis=0)
        > (_KURTOSIS + 25 / np.sqrt(moves)) * squares.sum(axis=0) ** 2
    )
    wild = heavy | (longest > _FURTHEST * sizes.sum(axis=0) / moves)
    wild[panel.n_targets :] = False
    return np.asarray(wild & ~panel.preparation.having("on/off"))
