"""The update of q(unknown cells): jointly Gaussian within each block of rows."""

from dataclasses import dataclass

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
    rows, depth = design.rows, max(design.lags)
    leading = np.ones(len(design.first) - 1, dtype=bool)
    leading[rows] = False
    unmodelled = np.repeat(leading, np.diff(design.first))
    pull = np.where(unmodelled, 1.0, _PULL)

    def solve_block(block: slice) -> tuple[float, Floats]:
        span = design.span(block)
        mine = slice(design.first[span.start], design.first[span.stop])
        touched = slice(block.start, int(np.searchsorted(rows, span.stop + depth)))
        found = design.unknowns(touched)
        z = design.windows(touched, mean, found)
        inside = (found.cell >= mine.start) & (found.cell < mine.stop)
        pointer = np.concatenate([[0], np.cumsum(inside)])[found.pointer]
        cell = found.cell[inside] - mine.start
        start = _column_starts(pointer, cell, mine.stop - mine.start)
        band = np.zeros(start[-1])
        layout = pointer, cell, found.place[inside], start, band

        band[start[:-1]] = pull[mine]
        gradient = pull[mine] * mean[mine]
        banded.assemble(z, weights[touched], forms, *layout, gradient)
        kick = np.zeros(len(gradient)) if noise is None else noise[mine]
        log_determinant = banded.solve(start, band, gradient, kick)
        mean[mine] -= gradient
        variance[mine] = band[start[:-1]]
        sums = np.zeros_like(forms if moments else forms[:0])
        wanted = row_traces[touched] if traces else row_traces[:0]
        banded.spread(weights[touched], forms, *layout, wanted, sums)
        return log_determinant, sums

    # Neighbouring blocks share windows, so the even ones go first and then the odd ones.
    log_determinant = 0.0
    for blocks in (design.blocks[::2], design.blocks[1::2]):
        for part, sums in design.map(solve_block, blocks):
            log_determinant += part
            half_moments[: len(sums)] += sums
    bound = 0.5 * (
        len(mean)
        + np.log(2 * np.pi) * np.count_nonzero(~unmodelled)
        - log_determinant
        - pull @ (mean**2 + variance)
    )
    return Cells(mean, variance, float(bound), row_traces, half_moments + half_moments.mT)


def _column_starts(pointer: Ints, cell: Ints, count: int) -> Ints:
    """Where each column of the band begins: a cell reaches the last one that shares its window."""
    own = np.arange(count)
    last = own.copy()
    occupied = np.flatnonzero(np.diff(pointer))
    np.maximum.at(last, cell[pointer[occupied]], cell[pointer[occupied + 1] - 1])
    return np.concatenate([[0], np.cumsum(np.maximum.accumulate(last) - own + 1)])
