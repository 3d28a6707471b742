"""Mains hum: a line at a known frequency, whose phase and size wander and differ by trial."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import fft

from rootward.runtime.arrays import Bools, Floats, Ints

MAINS = (50.0, 60.0)
_HARMONICS, _LEAST_RATE = 5, 64.0
# Hum stays within this many Hz of its frequency. What lies further out is the background.
_REACH = 2.0
_LEAST_SECONDS, _JUDGED_SEGMENTS = 0.4, 256
# A coefficient of the hum's course is worth fitting at this many times the background's power.
_WORTHWHILE = 1.5
_WILD = 7.0
# Hum that takes more terms than these wanders, and is followed to so many times as many.
_STEADY, _SKIRTS = 3, 12


def find_hum(values: Floats, bounds: Ints, rate: float) -> list[float]:
    """The frequencies in Hz, as the sampling folds them, at which two variables have hum."""
    length = int(min(np.median(np.diff(bounds)), 2 * rate))
    if rate < _LEAST_RATE or length < _LEAST_SECONDS * rate:
        return []
    starts = np.concatenate([np.arange(a, b - length + 1, length) for a, b in pairwise(bounds)])
    starts = starts[:: len(starts) // _JUDGED_SEGMENTS + 1]
    segments = np.nan_to_num(values[starts[:, None] + np.arange(length)])
    segments -= segments.mean(axis=1, keepdims=True)
    taper = np.hanning(length + 2)[1:-1]
    needed = 1.5 + 6 / np.sqrt(len(starts)) + 12 / len(starts)

    def stands_out(hertz: float) -> bool:
        around = hertz / rate + np.array([0, -4, -3, -2, 2, 3, 4]) / length
        phase = 2 * np.pi * np.outer(around, np.arange(length))
        power = sum(((taper * wave(phase)) @ segments) ** 2 for wave in (np.cos, np.sin))
        power = np.mean(power, axis=0)
        background = np.maximum(power[1:4].mean(axis=0), power[4:].mean(axis=0))
        return bool(np.count_nonzero(power[0] > needed * background) >= 2)

    for mains in MAINS:
        if stands_out(_folded(mains, rate)):
            lines = dict.fromkeys(_folded(k * mains, rate) for k in range(1, _HARMONICS + 1))
            return [it for it in lines if 2 * _REACH < it < rate / 2 - _REACH and stands_out(it)]
    return []


def _folded(hertz: float, rate: float) -> float:
    return round(abs((hertz + rate / 2) % rate - rate / 2), 6)


def fitted_hum(values: Floats, bounds: Ints, hertz: float, rate: float) -> tuple[Floats, int]:
    """The hum in each variable, and how many numbers that took.

    Shifted to zero frequency, hum is a slow course in each stretch. Its cosine series is kept for
    as long as the terms stand above the background, so no wider a band goes than must.
    """
    hum, spent = np.zeros(values.shape), 0
    for rows in _equal_stretches(bounds):
        length = rows.shape[1]
        most = int(2 * _REACH * length / rate) + 2
        if length < 6 * most:
            continue
        carrier = np.exp(2j * np.pi * hertz / rate * np.arange(length))[:, None]
        part = values[rows]
        seen = ~np.isnan(part)
        part = np.where(seen, part, 0.0)
        part -= seen * (part.sum(axis=1) / np.maximum(seen.sum(axis=1), 1))[:, None]
        found, kept = _course(part, seen, carrier, most)
        # The fit would ring around a spike, in every channel's past and future.
        left = np.abs(part - found) * seen
        if (wild := left > _WILD * left.mean(axis=(0, 1))).any():
            found, kept = _course(part, seen & ~wild, carrier, most)
        if kept > _STEADY:
            found += _skirts(found, (part - found) * (seen & ~wild), carrier, kept)
        hum[rows], spent = found, spent + 2 * kept * len(rows)
    return hum, spent


def _course(part: Floats, seen: Bools, carrier: np.ndarray, most: int) -> tuple[Floats, int]:
    """The hum in (stretch, row, variable) `part`, and the terms of its series."""
    found, kept, length = np.zeros(part.shape), 0, part.shape[1]
    # Further passes mend the ends, where the line's mirror image leaks in, and the gaps.
    for _ in range(2 if seen.all() else 4):
        terms = fft.dct((part - found) * seen * carrier.conj(), axis=1, norm="ortho")
        kept = kept or _terms_needed(np.mean(np.abs(terms[:, : 2 * most]) ** 2, axis=0), most)
        found += 2 * (fft.idct(terms[:, :kept], n=length, axis=1, norm="ortho") * carrier).real
    return found, kept


def _skirts(found: Floats, left: Floats, carrier: np.ndarray, kept: int) -> Floats:
    """What a wandering phase leaves beyond the terms that were kept: faint, but in all variables.

    It lies along the hum's own direction across them, with λ = c / k² times the background's power
    in term k. Scaling that direction by 1 / √(1 + λ) leaves the background as it would have been.
    """
    length = left.shape[1]
    stop = min(_SKIRTS * kept, length // 2)
    line, terms = (fft.dct(it * carrier.conj(), axis=1, norm="ortho") for it in (found, left))
    line, terms = line[:, :kept].reshape(-1, left.shape[2]), terms[:, kept:stop]
    scale = np.sqrt(np.mean(np.abs(terms) ** 2, axis=(0, 1))) + 1e-300
    direction = np.linalg.svd(line / scale, full_matrices=False)[2][0]
    along, falling = terms / scale @ direction.conj(), np.arange(kept, stop) ** -2.0
    size, background = np.polyfit(falling, np.mean(np.abs(along) ** 2, axis=0), 1)
    if min(size, background) <= 0:
        return np.zeros(left.shape)
    along *= 1 - (1 + size / background * falling) ** -0.5
    course = fft.idct(np.pad(along, ((0, 0), (kept, 0))), n=length, axis=1, norm="ortho")
    return np.asarray(2 * (course[..., None] * carrier * direction * scale).real)


def _terms_needed(power: Floats, most: int) -> int:
    contrast = power[:most] / (power[most:].mean(axis=0) + 1e-300)
    # Links come of hum that two variables share, so the loudest few decide.
    loudest = np.argsort(-contrast.sum(axis=0))[: max(2, contrast.shape[1] // 4)]
    return 1 + int(np.cumsum(contrast[:, loudest].mean(axis=1) - _WORTHWHILE).argmax())


def _equal_stretches(bounds: Ints) -> Iterator[Ints]:
    """(stretch, row) arrays of rows, one for each length."""
    lengths = np.diff(bounds)
    for length in np.unique(lengths):
        yield bounds[:-1][lengths == length, None] + np.arange(length)
