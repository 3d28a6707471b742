"""The oscillations in the spectra of many tags: their frequencies, and each tag's part in them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft
from scipy.special import fdtrc

from rootward.data.stretches import runs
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
# A sticking valve may cycle too unevenly for a clear peak. A lesser peak with this share of the
# variance counts if it has such harmonics, which no resonance has.
_IRREGULAR, _UNMISTAKABLE = 0.2, 0.06
_MOST_CYCLES, _LEAST_SHARED = 60, 0.002
# A tag keeps step if this share of its band is coherent, or so many times what chance gives.
_IN_STEP, _BY_CHANCE, _PLAINLY_IN_STEP = 0.5, 12.0, 0.8
# What a cycle leaves of a tag's band may be another, if it is this share of it.
_SECOND_PEAK = 0.4
_HIGHEST_ORDER, _WANDER, _LOCKED = 9, 0.1, 0.15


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

    def cycles(self) -> list["Cycle"]:
        """Every peak that is beyond chance, with the tags that keep step with it.

        The one with most variance is taken out of those tags, and the search goes on in what is
        left. So two loops that happen to cycle at like periods give two cycles.
        """
        if len(self.transform) < 4 * FEWEST_CYCLES:
            return []
        peaks, left = _Peaks.of(self.transform), self.transform.copy()
        open_ = peaks.clear | (peaks.shared & (peaks.excess > _IRREGULAR))
        found: list[Cycle] = []
        while open_.any() and len(found) < _MOST_CYCLES:
            best = int((peaks.excess * open_).sum(axis=1).argmax())
            seed = int(np.where(open_[best], peaks.excess[best], 0).argmax())
            bins = np.arange(*peaks.edges[:, best])
            peak = np.average(bins, weights=np.abs(left[bins, seed]) ** 4 + 1e-300)
            near = np.abs(np.log(peaks.centres / peak)) < np.log(_BAND)
            # Tags that share the cycle need less proof, as its frequency is now known.
            at = int(np.where(open_[:, seed], np.abs(peaks.centres - peak), np.inf).argmin())
            band = slice(*peaks.edges[:, at])
            gain, share, real = _coherent(left[band], seed)
            in_step = real | (share > _IN_STEP)
            whole = np.sum(np.abs(self.transform[band]) ** 2, axis=0)
            coherent = share * np.sum(np.abs(left[band]) ** 2, axis=0)
            power = np.clip(peaks.excess[at], 0, coherent)
            # Another cycle may raise one flank.
            plain = (share > _PLAINLY_IN_STEP) & (peaks.excess[at] > whole / 2)
            sharing = ((in_step & peaks.shared[at]) | plain) & (power > _LEAST_SHARED)
            sharing[seed] = True
            masked = ~sharing & real & (share > _IN_STEP / 2) & (coherent > _LEAST_SHARED)
            power[masked] = coherent[masked]
            cycle = Cycle(float(peak / self.length), power, sharing, masked, seed)
            if (peaks.clear[near] & sharing).any() or self.harmonics(cycle)[seed] > _UNMISTAKABLE:
                found.append(cycle)
            left[band, sharing] -= left[band, seed, None] * gain[sharing]
            rest = np.sum(np.abs(left[band]) ** 2, axis=0)
            spent = sharing & (rest < _SECOND_PEAK * whole + whole - peaks.excess[at])
            spent[seed] = True
            near[[best, at]] = True
            for tag in np.flatnonzero(spent):
                for start, stop in runs(open_[:, tag]):
                    open_[start:stop, tag] = not near[start:stop].any()
        return [it for it in found if not any(self._is_harmonic(it, of) for of in found)]

    def harmonics(self, cycle: "Cycle") -> Floats:
        """(tag,): the size of the harmonics that keep step with the cycle, over its own size.

        Noise and linear resonance put power at those frequencies too, but not in step.
        """
        sizes, cycles = np.zeros(len(cycle.power)), cycle.frequency * self.length
        for tag in np.flatnonzero(cycle.sharing).tolist():
            hand, locked = self._hand(cycle.frequency, tag), 0.0
            for order in (each for each in _HARMONICS if each * cycle.frequency < 0.5):
                turned = self._near(cycle.frequency, order, tag) * hand**order
                # By chance, its square is the band's power over the number of frequencies in it.
                chance = np.mean(np.abs(turned) ** 2) / (cycles / 2)
                locked += max(abs(turned.mean()) ** 2 - 3 * chance, 0.0)
            own = np.mean(np.abs(self._near(cycle.frequency, 1, tag)) ** 2)
            sizes[tag] = np.sqrt(locked / own)
        return sizes

    def _is_harmonic(self, cycle: "Cycle", of: "Cycle") -> bool:
        order = round(ratio := cycle.frequency / of.frequency)
        if not 2 <= order <= _HIGHEST_ORDER or abs(ratio / order - 1) > _WANDER:
            return False
        turned = (
            self._near(of.frequency, order, cycle.seed) * self._hand(of.frequency, of.seed) ** order
        )
        return bool(abs(turned.mean()) ** 2 > _LOCKED * np.mean(np.abs(turned) ** 2))

    def _hand(self, frequency: float, tag: int) -> Complexes:
        """It turns back once a cycle, however the period wanders."""
        return np.asarray(np.exp(-1j * np.angle(self._near(frequency, 1, tag))))

    def _near(self, frequency: float, order: int, tag: int) -> Complexes:
        """The analytic signal of one tag around a harmonic, on a grid just fine enough for all."""
        centre = frequency * self.length
        band = slice(int((order - 0.5) * centre) + 1, int((order + 0.5) * centre) + 1)
        kept = np.zeros(fft.next_fast_len(int((_HIGHEST_ORDER + 1) * centre)), dtype=complex)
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
    masked: Bools
    """In step, but with no peak: a follower that other moves hide, or what feeds a resonance."""
    seed: int
    """The tag that shows it most plainly."""


@dataclass(frozen=True, eq=False)
class _Peaks:
    """Each band of each tag against its flanks. Arrays are (band, tag)."""

    centres: Floats
    edges: Ints
    """(2, band), as the centres in steps of frequency."""
    excess: Floats
    """The share of the variance that stands above the flanks."""
    clear: Bools
    shared: Bools
    """Less clear, and enough where the frequency is known."""

    @classmethod
    def of(cls, transform: Complexes) -> Self:
        power, count = np.abs(transform) ** 2, len(transform)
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
        return cls(centres, edges[1:3], excess, clear, (ratio > _SHARED_PEAK) & (p < 10 * _CHANCE))


def _coherent(band: Complexes, seed: int) -> tuple[Complexes, Floats, Bools]:
    """Each tag's gain from the seed, the share of its power so explained, and if that is real."""
    power = np.abs(band) ** 2
    cross, totals = band[:, seed].conj() @ band, power.sum(axis=0) + 1e-300
    share = np.abs(cross) ** 2 / (totals[seed] * totals)
    beyond_chance = np.abs(cross) ** 2 > _BY_CHANCE * (power[:, seed] @ power)
    return cross / totals[seed], share, beyond_chance
