"""Where an oscillation starts, among the tags that share it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rootward.data.panel import Panel
from rootward.linear.gram import gram_of
from rootward.linear.regression import LeastSquares, padded, regress
from rootward.linear.spectra import var_whitener
from rootward.runtime.arrays import Bools, Floats, Ints

# Added to each tag as white noise, since a controller's output is an exact function of its input.
_NOISE = 1e-6
_ROWS_A_REGRESSOR = 5
_BAND = np.linspace(0.85, 1.15, 31)
# The size of harmonics, beside the cycle's, at which a waveform is plainly not a sine.
NONLINEAR = 0.04
_SAME_LOOP = 0.5
# A lead of this share of a cycle is taken for no delay, and not for nearly half a cycle of it.
_NO_DELAY = 0.06


@dataclass(frozen=True, eq=False)
class Flow:
    """A VAR of the tags that share a cycle."""

    fit: LeastSquares
    shares: Floats
    """(target, source): the share of power in the band that the source's innovations explain."""
    phase: Floats
    """(target, source): the share of a cycle by which the target trails the source."""

    @property
    def lead(self) -> Floats:
        return np.asarray(self.shares.mean(axis=0))

    @classmethod
    def of(cls, values: Floats, bounds: Ints, frequency: float) -> Self:
        """Lags thin out towards half a period, so a slow cycle costs no more than a fast one.

        With H the transfer matrix and Σ the noise, tag j accounts for |(H Σ)_ij|² / Σ_jj of tag
        i's power (H Σ H*)_ii. This is directed coherence, allowing for correlated noise.
        """
        size = values.shape[1]
        depth = np.clip(0.5 / frequency, 4, max(np.diff(bounds).max() // 4, 1))
        most = int(np.clip(len(values) / (_ROWS_A_REGRESSOR * size), 2, 16))
        lags = tuple(np.unique(np.geomspace(1, depth, most).round().astype(int)).tolist())
        gram = gram_of(Panel.plain(values, bounds), lags)
        gram = gram._replace(sums=padded(gram, _NOISE))
        fit = regress(gram, np.ones((len(lags), size), dtype=bool))
        coefs = np.zeros((lags[-1], size, size))
        coefs[np.array(lags) - 1] = fit.coefs
        transfer = np.linalg.inv(var_whitener(coefs, 2 * np.pi * frequency * _BAND))
        reach = transfer @ fit.cov
        power = (reach * transfer.conj()).real.sum(axis=(0, 2))
        shares = (np.abs(reach) ** 2).sum(axis=0) / np.diag(fit.cov) / power[:, None]
        cross = (reach @ transfer.conj().mT).sum(axis=0)
        return cls(fit, shares, -np.angle(cross) / (2 * np.pi))

    def sign_and_delay(self, frequency: float) -> dict[str, Ints]:
        """As the trends show them. Half a cycle's delay and a change of sign look alike."""
        halves, rest = np.divmod(self.phase + _NO_DELAY, 0.5)
        delay = np.maximum(rest - _NO_DELAY, 0) / frequency
        return {"sign": np.where(halves % 2, -1, 1), "delay": delay.round().astype(np.int64)}

    def scores(self, harmonics: Floats) -> Floats:
        """(tag,), summing to 1. Each unit downstream filters a sticking valve's harmonics."""
        weight = self.lead * np.hypot(harmonics, NONLINEAR)
        return np.asarray(weight / weight.sum())

    def loop_of(self, tag: int) -> Bools:
        """`tag` and those that account for much of its cycle, as none downstream of it can."""
        return np.asarray(self.shares[tag] >= _SAME_LOOP * self.shares[tag, tag])
