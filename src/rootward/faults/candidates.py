"""The terms that each tag's equations may choose from, however wide the record."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from rootward.data.record import Record
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.progress import stage
from rootward.structure.screens import Lookback, longest_delay, needed, whitened

NEAR_LAGS = (1, 2, 3, 4)
_CANDIDATES, _MOST_LAGS, _DEAD_TIMES = 160, 24, 2
_SHARED_DELAYS, _MOST_DEPTH = 4, 0.25
_SCREENED_ROWS, _DELAY_ROWS = 2_000, 20_000
# Real shocks come in bursts, so a dead time must show so many times more clearly than chance.
_CLEARLY = 2.0


@dataclass(frozen=True, eq=False)
class Lags:
    near: tuple[int, ...]
    """Every tag is tried at each of these."""
    far: dict[int, list[tuple[int, int]]]
    """For each tag that has dead times, their sources and delays."""

    @classmethod
    def of(cls, given: tuple[int, ...] | None) -> Self:
        if given and len(given) > _MOST_LAGS:
            places = np.geomspace(1, len(given), _MOST_LAGS).round().astype(int) - 1
            given = tuple(given[at] for at in np.unique(places))
        return cls(given or NEAR_LAGS, {})

    @classmethod
    def screened(cls, record: Record, allowed: Bools) -> Self:
        """For a record of which `discover` gives no links."""
        return cls(NEAR_LAGS, _dead_times(record, allowed))

    @classmethod
    def of_links(cls, record: Record, links: pd.DataFrame) -> Self:
        """The delays of the strongest links, which come first, are tried for every tag."""
        delay = links["delay"]
        links = links[(delay > max(NEAR_LAGS)) & (delay < _MOST_DEPTH * len(record.values))]
        shared, far = sorted(links["delay"].unique()[:_SHARED_DELAYS].tolist()), defaultdict(list)
        for link in links[~links["delay"].isin(shared)].itertuples():
            source, target = map(record.names.index, (link.source, link.target))
            far[target].append((source, int(link.delay)))
        return cls((*NEAR_LAGS, *shared), {tag: it[:_DEAD_TIMES] for tag, it in far.items()})

    def depths(self, size: int) -> Ints:
        """(tag,): how many earlier rows its equations may need."""
        far = (max((lag + 1 for _, lag in self.far.get(tag, ())), default=0) for tag in range(size))
        return np.maximum(list(far), max(self.near))


def candidates(values: Floats, rows: Ints, lags: Lags, allowed: Bools) -> tuple[Ints, Ints]:
    """(tag, candidate): sources and their lags. The tag's own present comes first, and pads."""
    partners, offsets = _partners(values, rows, lags.near, allowed), np.r_[0, lags.near]
    size, extra = len(partners), 3 * max(map(len, lags.far.values()), default=0)
    sources = np.c_[partners.repeat(len(offsets), axis=1), partners[:, :1].repeat(extra, axis=1)]
    delays = np.c_[np.tile(offsets, partners.shape), np.zeros((size, extra), dtype=np.int64)]
    for tag, found in lags.far.items():
        terms = [(source, lag + off) for source, lag in found for off in (-1, 0, 1)]
        sources[tag, -len(terms) :], delays[tag, -len(terms) :] = np.transpose(terms)
    return sources, delays


def _dead_times(record: Record, allowed: Bools) -> dict[int, list[tuple[int, int]]]:
    """The sharp peaks, beyond the near lags, in the cross-correlations of the tags' news."""
    size, longest, first = len(allowed), longest_delay(record.bounds), max(NEAR_LAGS) + 1
    if longest <= first:
        return {}
    values = record.frame.iloc[-_DELAY_ROWS:].ffill().bfill().fillna(0.0).to_numpy()
    values = (values - values[0]) / np.maximum(np.ptp(values, axis=0), 1e-300)
    lookback = Lookback(np.arange(len(values)), values, longest)
    least, found = _CLEARLY * needed("line", size, longest), {}
    with stage("Looking for dead times", size, share=0.05) as advance:
        for tag, squares in enumerate(lookback.squares(whitened(values))):
            delay, peak = squares.argmax(axis=1), squares.max(axis=1) * allowed[tag]
            peak[(delay < first) | (np.arange(size) == tag)] = 0
            if best := [it for it in np.argsort(-peak)[:_DEAD_TIMES].tolist() if peak[it] > least]:
                found[tag] = [(source, int(delay[source])) for source in best]
            advance()
    return found


def _partners(values: Floats, rows: Ints, lags: tuple[int, ...], allowed: Bools) -> Ints:
    """(tag, partner): itself, then the tags that go most with it, in level or in surprise."""
    size = values.shape[1]
    rows = rows[:: 1 + len(rows) // _SCREENED_ROWS]

    def unit(columns: Floats) -> Floats:
        columns = columns - columns.mean(axis=0)
        return np.asarray(columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-12), np.float32)

    def surprise(lag: int) -> Floats:
        now, before = (unit(values[np.maximum(rows - lag - it, 0)]) for it in (0, 1))
        return unit(now - before * (now * before).sum(axis=0))

    level, new = unit(values[rows]), surprise(0)
    likeness = np.maximum((level.T @ level) ** 4 / 2, np.abs(new.T @ level))
    for lag in (0, *lags):
        np.maximum(likeness, np.abs(new.T @ surprise(lag)), out=likeness)
    likeness[~allowed] = -1
    np.fill_diagonal(likeness, 2)
    count = min(size, max(_CANDIDATES // (len(lags) + 1), 4))
    best = np.argpartition(-likeness, count - 1, axis=1)[:, :count]
    order = np.argsort(-np.take_along_axis(likeness, best, 1), axis=1, kind="stable")
    return np.take_along_axis(best, order, 1)
