"""The operating modes of a record that no switching autoregression fits.

A mode is then a level and a degree of restlessness for each tag. Rows near one another say much the
same, so their evidence is counted by its long-run variance.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from rootward.data.panel import Panel
from rootward.runtime.arrays import Floats, Ints
from rootward.switching.chain import appearance_order, lasting_probability
from rootward.switching.scales import Scales
from rootward.switching.starts import cut, spell_length

_ROUNDS = 5
# Two modes lie this many of their own spreads apart. The halves of one even ramp reach 3.5.
_APART = 4.0
_LEAST_ROWS, _MOST_CELLS = 25, 50_000
_MOST_MEMORY, _LEAST_SPREAD = 0.9, 0.05


@dataclass(frozen=True, eq=False)
class _Cells:
    """Runs of rows, all of one length but for the last."""

    length: int
    features: Floats
    """(cell, feature): mean levels, then the logs of how much each tag moves."""
    starts: Ints
    """The cells that follow a break."""

    @classmethod
    def of(cls, panel: Panel, scales: Scales, length: int) -> Self:
        firsts, features = np.arange(0, len(panel.values), length), []
        for column, change in zip(panel.values.T, scales.change, strict=True):
            known = (
                pd.Series(column).ffill().bfill().to_numpy() if np.isnan(column.sum()) else column
            )
            moves = np.abs(np.diff(known, prepend=known[0])) / change
            features.append(np.add.reduceat([known.clip(-3, 3), np.log(moves + 0.1)], firsts, 1))
        means = np.vstack(features) / np.diff(firsts, append=len(panel.values))
        return cls(length, np.nan_to_num(means.T), np.unique(panel.bounds[:-1] // length))

    def pooled(self, count: int) -> "_Cells":
        firsts = np.arange(0, len(self.features), count)
        sizes = np.diff(firsts, append=len(self.features))
        means = np.add.reduceat(self.features, firsts) / sizes[:, None]
        return _Cells(count * self.length, means, np.unique(self.starts // count))


@dataclass(frozen=True, eq=False)
class _Modes:
    centres: Floats
    """(mode, feature)."""
    precision: Floats
    """(feature,): the weight of one row's evidence."""
    stay: Floats
    """(mode,): the mean rows."""

    @classmethod
    def of(cls, spells: _Cells, labels: Ints) -> Self:
        members = (labels == np.unique(labels)[:, None]).astype(float)
        counts = members.sum(axis=1)
        centres = members @ spells.features / counts[:, None]
        left = spells.features - members.T @ centres
        variance = (left**2).mean(axis=0) + _LEAST_SPREAD**2
        memory = np.clip((left[1:] * left[:-1]).mean(axis=0) / variance, 0, _MOST_MEMORY)
        precision = (1 - memory) / (1 + memory) / variance
        # Tags that move together count once: the evidence is scaled to its own variance.
        ways = (centres - counts @ centres / counts.sum()) * precision
        expected = counts @ (ways**2 @ variance) + 1e-30
        precision /= max(counts @ ((left @ ways.T) ** 2).mean(axis=0) / expected, 1.0)
        visits = members @ (np.diff(labels, prepend=-1) != 0)
        return cls(centres, precision / spells.length, spells.length * counts / visits)

    def probability(self, cells: _Cells) -> Floats:
        """(cell, mode)."""
        pulls = self.centres * self.precision * cells.length
        evidence = cells.features @ pulls.T - np.vecdot(pulls, self.centres) / 2
        return lasting_probability(evidence, self.stay / cells.length, cells.starts)


def lasting_modes(panel: Panel, scales: Scales, most: int) -> Floats:
    """(row, mode), on every row of the panel, and numbered by first appearance."""
    length = len(panel.values)
    cells = _Cells.of(panel, scales, length // _MOST_CELLS + 1)
    spells = cells.pooled(max(spell_length(length) // cells.length, 1))
    labels = _clustered(spells.features, most)
    for _ in range(_ROUNDS):
        labels = _merged(spells, _Modes.of(spells, labels).probability(spells).argmax(axis=1))
    probability = _Modes.of(spells, labels).probability(cells)
    rows = np.bincount(probability.argmax(axis=1), minlength=probability.shape[1]) * cells.length
    order = appearance_order(probability)
    probability = probability[:, order[rows[order] >= min(_LEAST_ROWS, rows.max())]] + 1e-300
    probability /= probability.sum(axis=1, keepdims=True)
    return probability.repeat(cells.length, axis=0)[:length]


def _clustered(features: Floats, most: int) -> Ints:
    """The widest cluster is cut in two, again and again, so that nothing is left to chance."""
    labels = np.zeros(len(features), dtype=np.int64)
    for count in range(1, min(most, len(features))):
        spreads = [
            features[labels == it].var(axis=0).sum() * np.sum(labels == it) for it in range(count)
        ]
        if not max(spreads):
            break
        mine = np.flatnonzero(labels == np.argmax(spreads))
        labels[mine[cut(features[mine])]] = count
    return labels


def _merged(spells: _Cells, labels: Ints) -> Ints:
    """With the modes that are only two ends of one cloud made one."""
    while len(modes := np.unique(labels)) > 1:
        labels, found = np.searchsorted(modes, labels), _Modes.of(spells, labels)
        first, second = np.triu_indices(len(modes), 1)
        gaps = found.centres[first] - found.centres[second]
        ways = gaps * found.precision
        along = (spells.features - found.centres[labels]) @ ways.T
        sides = np.array([labels[:, None] == first, labels[:, None] == second])
        spread = np.sqrt((along**2 * sides).sum(axis=1) / sides.sum(axis=1)).mean(axis=0)
        apart = np.vecdot(gaps, ways) / (spread + 1e-30)
        if apart.min() > _APART:
            break
        labels[labels == second[apart.argmin()]] = first[apart.argmin()]
    return labels
