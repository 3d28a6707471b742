"""Which cells of a panel are unknown, and the lagged windows with their estimates filled in."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeVar

import numpy as np

from rootward.data.panel import Panel
from rootward.data.terms import Terms
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.compiled import kernel
from rootward.runtime.parallel import parallel_map
from rootward.switching.banded import NEGLIGIBLE
from rootward.switching.scales import Scales

Outcome = TypeVar("Outcome")

_BLOCK_CELLS = 1 << 18
# Below this many operations a pass, starting threads costs more than it saves.
_THREADED_WORK = 3e7


@dataclass(frozen=True, eq=False)
class Design:
    """A panel under some terms. Gaps, spikes and stale readings are its unknown cells."""

    panel: Panel
    terms: Terms
    scales: Scales
    spikes: Bools
    """(row, target): readings that are treated as gaps."""
    n_jobs: int
    rows: Ints
    """The rows that have an equation: those with a full history, outside outages."""
    unknown: Bools
    """(row, target)."""
    first: Ints
    """The unknown cells of row t are numbered first[t]:first[t + 1]."""
    column: Ints
    held: Bools
    """(cell,): the reading is stale, so it is unknown as a response and known as a regressor."""

    @classmethod
    def build(cls, panel: Panel, terms: Terms, scales: Scales, spikes: Bools, n_jobs: int) -> Self:
        hidden = np.isnan(panel.values[:, : panel.n_targets]) | spikes
        unknown = hidden | panel.stale[:, : panel.n_targets]
        first = np.concatenate([[0], np.cumsum(unknown.sum(axis=1))])
        column = np.flatnonzero(unknown) % panel.n_targets
        rows = panel.modelled_rows(terms.depth)
        held = ~hidden[unknown]
        return cls(panel, terms, scales, spikes, n_jobs, rows, unknown, first, column, held)

    def at(self, lags: Iterable[int]) -> Self:
        """The same cells at other lags."""
        terms = Terms.of(self.panel, lags, self.terms.allowed)
        return self.build(self.panel, terms, self.scales, self.spikes, self.n_jobs)

    @property
    def lags(self) -> tuple[int, ...]:
        return self.terms.lags

    @property
    def n_variables(self) -> int:
        return self.terms.n_variables

    @property
    def width(self) -> int:
        return self.terms.width

    @property
    def cell_rows(self) -> Ints:
        return np.repeat(np.arange(len(self.first) - 1), np.diff(self.first))

    @cached_property
    def blocks(self) -> list[slice]:
        """Runs of `rows`, each short enough for its windows to stay in cache."""
        length = max(_BLOCK_CELLS // self.width, 512, 2 * max(self.lags))
        return [slice(at, at + length) for at in range(0, len(self.rows), length)]

    def span(self, block: slice) -> slice:
        """The rows of the panel that belong to a block, those with no equation included."""
        begin = self.rows[block.start] if block.start else 0
        end = self.rows[block.stop] if block.stop < len(self.rows) else len(self.panel.values)
        return slice(int(begin), int(end))

    def map(
        self, work: Callable[[slice], Outcome], blocks: list[slice] | None = None
    ) -> Iterator[Outcome]:
        """Run `work` on each block, in order, on threads if that pays."""
        chosen, small = self.blocks if blocks is None else blocks, self.work < _THREADED_WORK
        return parallel_map(
            work, chosen, label="Fitting", n_jobs=self.n_jobs, local=True, small=small
        )

    @property
    def work(self) -> int:
        """About the operations in one pass over the rows, for one mode."""
        return len(self.rows) * self.width**2

    def windows(self, block: slice | Ints, cells: Floats, scales: Floats | None = None) -> Floats:
        """z_t for some of `rows`, with `cells` in place of the unknown values, times `scales`."""
        rows, offsets = self.rows[block], self.terms.offsets
        z = np.empty((len(rows), self.width))
        scales = np.ones(len(rows)) if scales is None else scales
        _fill(
            z, self.panel.values, rows, offsets, self.first, self.column, self.held, cells, scales
        )
        return z

    def grams(self, cells: Floats, weights: Floats) -> Floats:
        """Σ_t weights_ts z_t z_t' for each mode: (mode, width, width)."""

        def of_block(block: slice) -> Floats:
            out = np.empty((weights.shape[1], self.width, self.width))
            for mode, weight in enumerate(weights[block].T):
                active = np.flatnonzero(weight >= NEGLIGIBLE)
                scaled = self.windows(block.start + active, cells, np.sqrt(weight[active]))
                np.matmul(scaled.T, scaled, out=out[mode])
            return out

        return np.asarray(sum(self.map(of_block)))

    def seen(self, rows: Ints) -> Bools:
        """(row, variable): there is a reading, and it is no spike."""
        seen = ~np.isnan(self.panel.values[rows])
        seen[:, : self.panel.n_targets] &= ~self.spikes[rows]
        return seen

    def read(self, rows: Ints) -> Bools:
        """(row, target): the reading is seen, and new."""
        return (self.seen(rows) & ~self.panel.stale[rows])[:, : self.panel.n_targets]

    def interpolated(self) -> Floats:
        """A first guess at the cells: straight lines across gaps, and stale readings as read."""
        rows = self.cell_rows
        cells = self.panel.values[rows, self.column]
        for variable in np.unique(self.column[~self.held]):
            mine = np.flatnonzero((self.column == variable) & ~self.held)
            readings = self.panel.values[:, variable]
            known = np.delete(np.arange(len(readings)), rows[mine])
            cells[mine] = np.interp(rows[mine], known, readings[known]) if len(known) else 0.0
        return cells


@kernel
def _fill(
    z: Floats,
    values: Floats,
    rows: Ints,
    offsets: Ints,
    first: Ints,
    column: Ints,
    held: Bools,
    cells: Floats,
    scales: Floats,
) -> None:
    """Gather, patch and scale in one pass. A held cell is unknown only as the present value."""
    size = values.shape[1]
    for r in range(len(rows)):
        scale = scales[r]
        for slot in range(len(offsets)):
            source = rows[r] - offsets[slot]
            part, readings = z[r, slot * size :], values[source]
            for variable in range(size):
                part[variable] = scale * readings[variable]
            for c in range(first[source], first[source + 1]):
                if slot == 0 or not held[c]:
                    part[column[c]] = scale * cells[c]
        z[r, -1] = scale
