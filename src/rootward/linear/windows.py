"""Sliding windows: spans of rows counted from the start of a trial, taken from every trial."""

from typing import Any

import numpy as np

from rootward.data.panel import Panel
from rootward.data.stretches import places
from rootward.runtime.arrays import Ints
from rootward.runtime.errors import DataError

MOST_WINDOW_LINKS = 20_000_000


class Windows:
    """`length` and `step` are given in the input's rows, and kept in the panel's."""

    def __init__(self, panel: Panel, length: int, step: int) -> None:
        self.panel, self.trials = panel, panel.trials
        self.length, self.step = max(length // panel.step, 1), max(step // panel.step, 1)
        longest = int(np.diff(self.trials).max())
        self.starts = range(0, longest - self.length + 1, self.step)
        if not self.starts:
            rows = longest * panel.step
            raise DataError(f"window is {length:,} rows, and the data have {rows:,}. Use fewer.")
        if len(self.starts) * panel.n_variables**2 > MOST_WINDOW_LINKS:
            raise DataError(
                f"{len(self.starts):,} windows of {panel.n_variables} variables make more than "
                f"{MOST_WINDOW_LINKS:,} links. Use a longer step, or fewer variables."
            )

    def rows(self, start: int, margin: int = 0) -> Ints:
        rows = self.trials[:-1, None] + np.arange(
            max(start - margin, 0), start + self.length + margin
        )
        return rows[rows < self.trials[1:, None]]

    def fullest(self) -> Panel:
        """The window with the most complete rows."""
        before = np.append(0, np.bincount(places(self.trials), self.panel.complete).cumsum())
        starts = np.array(self.starts)
        return self.panel.select(
            self.rows(starts[np.argmax(before[starts + self.length] - before[starts])])
        )

    def where(self, start: int) -> dict[str, Any]:
        """A window's rows in the input, and the label of its middle row in the longest trial."""
        row = self.trials[np.diff(self.trials).argmax()] + start + self.length // 2
        label, step = self.panel.record.index[self.panel.rows[row]], self.panel.step
        time = label[-1] if isinstance(label, tuple) else label
        return {"start": start * step, "stop": (start + self.length) * step, "time": time}
