"""What cleaning has emptied, filled with independent noise.

A filter empties a band of frequencies, and a reference or a projection a direction in space. A
model spends itself on such a void, and its tests then turn on rounding. Noise that is independent
of everything makes the data ordinary again, and can carry no link.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import fft

from rootward.data.panel import Panel
from rootward.data.passband import Passband, find_passband, spectrum, whole_to
from rootward.data.periodic import without_periodic
from rootward.data.record import BRAIN, Record
from rootward.data.screening import apply, prepare
from rootward.data.skew import with_logs
from rootward.data.spans import Span
from rootward.data.stretches import places
from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.notes import Note, note

_LONGEST, _SEGMENTS, _SEED_ROWS = 1024, 64, 130
_WHOLE_ENOUGH, _BRIDGED_ROWS = 0.995, 30_000
# A sum over no more variables than this is a balance or a total, and one of them is set aside.
_MANY_CHANNELS = 8


def prepare_for_links(
    record: Record, exclude_rows: Sequence[Span] = (), *, logs: bool = False, running: bool = False
) -> Panel:
    """`prepare`, for the estimators that need not keep every row."""
    panel = prepare(record, exclude_rows=exclude_rows, remove_cycles=False, running=running)
    if montage := _montage_note(panel):
        whole = _with_full_rank(record, panel, montage)
        panel = prepare(whole, exclude_rows=exclude_rows, remove_cycles=False, running=running)
        panel = replace(panel, record=record, notes=(*panel.notes, montage))
    panel = with_logs(panel) if logs else panel
    eligible = panel.preparation.having("reading", "angle", "totaliser")
    eligible[panel.n_targets :] = False
    band = find_passband(*_bridged(panel), eligible)
    # The ripples of an empty band would pass for hum.
    return without_periodic(panel if band is None else with_full_band(panel, band))


def prepared_like(first: Panel, record: Record) -> Panel:
    """A further batch of trials, treated as the first was."""
    for montage in (each for each in first.notes if each.kind == "montage"):
        record = _with_full_rank(record, first, montage)
    panel = apply(first.preparation, record, survey=True)
    return panel if first.band is None else with_full_band(panel, first.band)


def with_full_band(panel: Panel, band: Passband) -> Panel:
    """Only the rows that the band needs, with noise at the level of its edges outside it."""
    rows = np.flatnonzero(places(panel.bounds) % band.step == 0)
    thin = replace(
        panel.select(rows),
        bounds=np.searchsorted(rows, panel.bounds),
        trials=np.searchsorted(rows, panel.trials),
        band=band,
        notes=(*panel.notes, _band_note(panel, band)),
    )
    power = spectrum(*_bridged(panel), _LONGEST * band.step, _SEGMENTS)
    if power is None:
        return thin
    freqs = np.linspace(0, 0.5, len(power))
    kept = freqs[freqs <= 0.5 / band.step]
    for at in np.flatnonzero(band.filtered):
        own, high = power[:, at], band.edges[at]
        top = np.interp(np.linspace(0.85, 1.02, 16) * high, freqs, own).mean()
        bottom = np.interp(np.linspace(1, 1.3, 16) * band.low, freqs, own).mean()
        wanted = np.where(kept > whole_to(high), top, np.where(kept < band.low, bottom, 0))
        lacking = np.maximum(wanted - own[: len(kept)], 0) / band.step
        noise = _coloured(_white_beside(thin.values[:, at]), kept * band.step, lacking)
        thin.values[:, at] += noise[: len(rows)]
    return thin


def _bridged(panel: Panel) -> tuple[Floats, Ints]:
    """Values and their history. Where lone gaps leave only short runs, cubics stand in for them."""
    if panel.complete.mean() > _WHOLE_ENOUGH:
        return panel.values, panel.history
    x = panel.values[:_BRIDGED_ROWS].copy()
    rows, columns = np.nonzero(np.isnan(x[2:-2]))
    x[rows + 2, columns] = (
        x[rows[:, None] + np.array([0, 1, 3, 4]), columns[:, None]] @ [-1, 4, 4, -1] / 6
    )
    return x, Panel.plain(x, np.unique(np.minimum(panel.bounds, len(x)))).history


def _band_note(panel: Panel, band: Passband) -> Note:
    if not band.shared:
        return note("partly filtered", panel.preparation.named(band.filtered))
    return note("filtered", low=band.low, high=band.high, step=band.step, rate=panel.record.rate)


def _montage_note(panel: Panel) -> Note | None:
    """Where channels lack rank as a whole, no one of them is the redundant one."""
    for found in (each for each in panel.notes if each.kind == "dependent"):
        members = found.numbers["members"]
        typed = all(panel.record.channel_types.get(name) in BRAIN for name in members)
        if typed or (found.numbers["reason"] != "computed" and len(members) > _MANY_CHANNELS):
            return note("montage", members, rank=len(members) - len(found.variables))
    return None


def _with_full_rank(record: Record, panel: Panel, montage: Note) -> Record:
    """Each lost direction gets noise with the size and the spectrum of a typical one."""
    columns = [record.names.index(name) for name in montage.variables]
    channels = record.values.take(columns, axis=1)
    gaps = np.isnan(channels).any(axis=1)
    cov = np.cov((channels[~gaps] if gaps.any() else channels).T, bias=True)
    sizes, directions = np.linalg.eigh(cov / np.sqrt(np.outer(np.diag(cov), np.diag(cov))))
    lacking = len(columns) - montage.numbers["rank"]
    power = spectrum(*_bridged(panel), _LONGEST, _SEGMENTS)
    shape = np.ones(2) if power is None else np.median(power / power.mean(axis=0), axis=1)
    shape *= np.median(sizes[lacking:]) / shape.mean()
    freqs = np.linspace(0, 0.5, len(shape))
    lost, loading = directions[:, :lacking], np.zeros((lacking, len(record.names)))
    loading[:, columns] = lost.T * np.sqrt(np.diag(cov))
    white = lost.T @ np.array([_white_beside(record.values[:, at]) for at in columns])
    values = _coloured(white, freqs, shape)[:, : len(record.values)].T @ loading
    values += record.values
    return replace(record, values=values)


def _white_beside(series: Floats) -> Floats:
    """Gaussian noise, at least as long as the series.

    That series gives the seed, so its units, sign and column change nothing, and no two batches of
    trials get the same noise.
    """
    opening = series[:_SEED_ROWS]
    steps = np.diff(
        (series[~np.isnan(series)] if np.isnan(opening).any() else opening)[:_SEED_ROWS]
    )
    rng = np.random.default_rng([0, *np.packbits(np.abs(steps[1:]) > np.abs(steps[:-1]))])
    white: Floats = rng.standard_normal(fft.next_fast_len(len(series), real=True))
    return white if steps.sum() >= 0 else -white


def _coloured(white: Floats, freqs: Floats, power: Floats) -> Floats:
    """With this spectrum along its last axis."""
    length = white.shape[-1]
    gain = np.sqrt(np.interp(fft.rfftfreq(length), freqs, power))
    return np.asarray(fft.irfft(fft.rfft(white) * gain, length))
