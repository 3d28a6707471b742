"""The update of q(unknown cells).

Within a block of rows the gaps and spikes are jointly Gaussian, and so are the held readings of
each row. The two kinds are kept apart, or one gap would tie every held reading to its neighbours.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from rootward.runtime.arrays import Floats, Ints
from rootward.switching import banded
from rootward.switching.design import Design

# A faint pull to the mean keeps a slightly unstable model from running away in a long gap.
_PULL = 1e-3


@dataclass(frozen=True, eq=False)
class Cells:
    mean: Floats
    variance: Floats
    bound: float
    """Their part of the lower bound: entropy, and the prior of cells that have no equation."""
    traces: Floats
    """(row, mode): what their variance adds to z' H z."""
    moments: Floats
    """(mode, width, width): what it adds to the weighted moments."""


def update_cells(
    design: Design,
    guess: Floats,
    forms: Floats,
    weights: Floats,
    *,
    traces: bool = False,
    moments: bool = False,
    noise: Floats | None = None,
) -> Cells:
    """q(cells) ∝ exp(-½ Σ_t Σ_s weights_ts z_t' forms_s z_t), one block of rows at a time.

    The covariances are too many to keep, so the caller asks for the sums of them that it needs.
    Standard normal `noise` turns the mean into a draw.
    """
    mean, variance = guess.copy(), np.empty_like(guess)
    row_traces = np.zeros(weights.shape)
    half_moments = np.zeros_like(forms)
    if not len(guess):
        return Cells(mean, variance, 0.0, row_traces, half_moments)
    leading = np.ones(len(design.first) - 1, dtype=bool)
    leading[design.rows] = False
    unmodelled = np.repeat(leading, np.diff(design.first))
    pull = np.where(unmodelled, 1.0, _PULL)

    def solve_block(held: bool, block: slice) -> tuple[float, Floats]:
        sums = np.zeros_like(forms if moments else forms[:0])
        mine, touched, layout = _layout(design, block, held)
        if not len(mine):
            return 0.0, sums
        start = layout[-1]
        band = np.zeros(start[-1])
        band[start[:-1]] = pull[mine]
        gradient = pull[mine] * mean[mine]
        z = design.windows(touched, mean)
        banded.assemble(z, weights[touched], forms, *layout, band, gradient)
        kick = np.zeros(len(mine)) if noise is None else noise[mine]
        log_determinant = banded.solve(start, band, gradient, kick)
        mean[mine] -= gradient
        variance[mine] = band[start[:-1]]
        if traces or moments:
            wanted = row_traces[touched] if traces else row_traces[:0]
            banded.spread(weights[touched], forms, *layout, band, wanted, sums)
        return log_determinant, sums

    # Neighbouring blocks share windows, so the even ones go first and then the odd ones.
    turns = [(False, design.blocks[::2]), (False, design.blocks[1::2])] * (not design.held.all())
    turns += [(True, design.blocks)] * bool(design.held.any())
    log_determinant = 0.0
    for held, blocks in turns:
        for part, sums in design.map(partial(solve_block, held), blocks):
            log_determinant += part
            half_moments[: len(sums)] += sums
    bound = 0.5 * (
        len(mean)
        + np.log(2 * np.pi) * np.count_nonzero(~unmodelled)
        - log_determinant
        - pull @ (mean**2 + variance)
    )
    return Cells(mean, variance, float(bound), row_traces, half_moments + half_moments.mT)


def _layout(
    design: Design, block: slice, held: bool
) -> tuple[Ints, slice, tuple[Ints, Ints, Ints, Ints]]:
    """A block's cells of one kind, the windows that hold them, and where they lie in each."""
    span, offsets = design.span(block), np.array([0] if held else [0, *design.lags])
    begin, end = design.first[span.start], design.first[span.stop]
    mine = begin + np.flatnonzero(design.held[begin:end] == held)
    touched = slice(block.start, int(np.searchsorted(design.rows, span.stop + offsets[-1])))
    rows = design.rows[touched]
    origin = design.first[rows[0] - offsets[-1]]
    number = np.full(max(design.first[rows[-1] + 1], end) - origin, -1)
    number[mine[mine >= origin] - origin] = np.flatnonzero(mine >= origin)
    pointer, cell, place = banded.locate(
        rows, offsets, design.first, design.column, number, design.n_variables
    )
    return mine, touched, (pointer, cell, place, _column_starts(pointer, cell, len(mine)))


def _column_starts(pointer: Ints, cell: Ints, count: int) -> Ints:
    """Where each column of the band begins: a cell reaches the last one that shares its window."""
    own = np.arange(count)
    last = own.copy()
    occupied = np.flatnonzero(np.diff(pointer))
    np.maximum.at(last, cell[pointer[occupied]], cell[pointer[occupied + 1] - 1])
    return np.concatenate([[0], np.cumsum(np.maximum.accumulate(last) - own + 1)])
