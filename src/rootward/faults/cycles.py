"""A shared oscillation in the spectra of many tags: its frequency, and each tag's part in it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft
from scipy.special import fdtrc

from rootward.runtime.arrays import Bools, Complexes, Floats, Ints

FEWEST_CYCLES = 8
# A band reaches this factor to each side of its frequency, and its flanks out to the second.
_BAND, _FLANK = 1.2, 2.0
# A well-tuned loop has a mild resonance too, so a peak must stand well above both its flanks.
_PEAK, _SHARED_PEAK = 5.0, 2.5
_LEAST_POWER, _CHANCE = 0.02, 1e-3
_STEP = 1.03
_HARMONICS = (2, 3, 4, 5)
_TAPERED_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Spectrum:
    transform: Complexes
    """(frequency, tag), scaled so that each tag's squares sum to 1."""
    length: int

    @classmethod
    def of(cls, values: Floats, bounds: Ints) -> Self:
        """Each stretch loses its mean and is tapered, so that no joint rings."""
        pieces = []
        for piece in np.split(values, bounds[1:-1]):
            place = (np.arange(len(piece)) + 0.5) / max(len(piece), 1)
            edge = np.minimum(np.minimum(place, 1 - place) / _TAPERED_SHARE, 1.0)
            level = piece.sum(axis=0) / max(len(piece), 1)
            pieces.append((piece - level) * np.sin(np.pi / 2 * edge[:, None]) ** 2)
        length = fft.next_fast_len(len(values), real=True)
        transform = fft.rfft(np.concatenate(pieces), length, axis=0)
        return cls(transform / np.maximum(np.linalg.norm(transform, axis=0), 1e-300), length)

    def bands(self) -> tuple[Floats, Floats]:
        """Frequencies in cycles a row, evenly spaced in ratio, and the (band, tag) shares there."""
        count = len(self.transform)
        edges = np.unique(np.geomspace(1, count, int(np.log(count) / np.log(_STEP))).round())
        shares = np.add.reduceat(np.abs(self.transform) ** 2, edges[:-1].astype(int), axis=0)
        # The lowest bands are single frequencies, which are wider than a step.
        shares *= np.minimum(np.log(_STEP) / np.diff(np.log(edges)), 1.0)[:, None]
        return (edges[:-1] + edges[1:] - 1) / 2 / self.length, shares

    def strongest_cycle(self) -> "Cycle | None":
        """The peak that holds most variance, summed over the tags in which it is beyond chance."""
        power, count = np.abs(self.transform) ** 2, len(self.transform)
        if count < 4 * FEWEST_CYCLES:
            return None
        centres = FEWEST_CYCLES * _STEP ** np.arange(np.log(count / FEWEST_CYCLES) / np.log(_STEP))
        reach = np.array([1 / _FLANK, 1 / _BAND, _BAND, _FLANK])
        edges = np.minimum(np.outer(reach, centres).round().astype(int), count)
        widths = np.diff(edges, axis=0)[:, :, None]
        running = np.cumsum(np.pad(power, ((1, 0), (0, 0))), axis=0)
        below, band, above = np.diff(running[edges], axis=0) / np.maximum(widths, 1)
        ratio = band / np.maximum(np.maximum(below, above), 1e-300)
        excess = (band - np.sqrt(below * above)) * widths[1]
        flank = np.where(below > above, widths[0], np.maximum(widths[2], 1))
        p = fdtrc(1.8 * widths[1], 1.8 * (flank + widths[0] / 2), ratio) * power.shape[1]
        clear = (ratio > _PEAK) & (excess > _LEAST_POWER) & (p * np.log(count) < _CHANCE)
        if not clear.any():
            return None
        best = int((excess * clear).sum(axis=1).argmax())
        low, high = edges[1:3, best]
        weights = (power[low:high] @ clear[best]) ** 2
        peak = np.average(np.arange(low, high), weights=weights)
        # Tags that share the cycle need less proof, as its frequency is now known.
        best = int(np.where(clear.any(axis=1), np.abs(centres - peak), np.inf).argmin())
        sharing = (ratio[best] > _SHARED_PEAK) & (p[best] < 10 * _CHANCE) & (excess[best] > 0.005)
        return Cycle(float(peak / self.length), np.maximum(excess[best], 0), sharing | clear[best])

    def harmonics(self, cycle: "Cycle") -> Floats:
        """(tag,): the size of the harmonics that keep step with the cycle, over its own size.

        Noise and linear resonance put power at those frequencies too, but not in step.
        """
        sharing = np.flatnonzero(cycle.sharing)
        clock = self._near(
            cycle.frequency, 1, int(np.where(cycle.sharing, cycle.power, 0).argmax())
        )
        hand, sizes = np.exp(-1j * np.angle(clock)), np.zeros(len(cycle.power))
        cycles = cycle.frequency * self.length
        for tag in sharing.tolist():
            locked = 0.0
            for order in (each for each in _HARMONICS if each * cycle.frequency < 0.5):
                turned = self._near(cycle.frequency, order, tag) * hand**order
                # By chance, its square is the band's power over the number of frequencies in it.
                chance = np.mean(np.abs(turned) ** 2) / (cycles / 2)
                locked += max(abs(turned.mean()) ** 2 - 3 * chance, 0.0)
            own = np.mean(np.abs(self._near(cycle.frequency, 1, tag)) ** 2)
            sizes[tag] = np.sqrt(locked / own)
        return sizes

    def _near(self, frequency: float, order: int, tag: int) -> Complexes:
        """The analytic signal of one tag around a harmonic, on a grid just fine enough for all."""
        centre = frequency * self.length
        band = slice(int((order - 0.5) * centre) + 1, int((order + 0.5) * centre) + 1)
        kept = np.zeros(fft.next_fast_len(int(2 * max(_HARMONICS) * centre)), dtype=complex)
        inside = self.transform[band, tag]
        kept[band.start : band.start + len(inside)] = inside
        return np.asarray(fft.ifft(kept))


@dataclass(frozen=True, eq=False)
class Cycle:
    frequency: float
    """Cycles a row."""
    power: Floats
    """(tag,): the share of its variance that the peak holds."""
    sharing: Bools
