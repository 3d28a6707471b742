"""Whittle's likelihood of a structural model, given the spectrum Ŝ of a long autoregression.

    deviance = T Σ_ω w [tr PŜ − ln det PŜ − n],    P = S⁻¹,    S = H Q H* + U U* + R

with H = (I − Σ A_l z^l)⁻¹ and U = (H B + C) / (1 − φ z). Its cost does not depend on the rows T.
Every derivative has the form dS = a b* + b a*, so with Γ(a, b) = a* P b

    score       = T Σ w Re b* (PŜP − P) a
    information = T Σ w Re [Γ(b_k, a_m) Γ(b_m, a_k) + Γ(b_k, b_m) Γ(a_m, a_k)]

The source is Whittle, "The analysis of multiple stationary time series".
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rootward.linear.var import Var
from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.compiled import kernel
from rootward.structure.parameters import MOST_HIDDEN, Kind, Layout

Complexes = NDArray[Any]

# Frequencies are this many times denser near zero, where slow tags have their detail.
_CROWDING = 2.0
_FEWEST_FREQUENCIES, _PER_LAG, _FINE = 24, 4, 400


def _frequencies(count: int) -> tuple[Complexes, Floats]:
    half = np.tan(np.pi / 2 * (np.arange(count) + 0.5) / count)
    weights = (1 + half**2) / (1 + (half / _CROWDING) ** 2)
    return np.exp(-2j * np.arctan(half / _CROWDING)), weights / weights.sum()


@dataclass(frozen=True, eq=False)
class Spectrum:
    """What the model is fitted to."""

    layout: Layout
    rows: float
    shift: Complexes
    """(frequency,): z."""
    weights: Floats
    root: Complexes
    """(frequency, variable, variable): Ŝ = root root*."""

    @classmethod
    def of(cls, var: Var, rows: float, depth: int) -> Self:
        size = len(var.cov)
        shift, weights = _frequencies(max(_FEWEST_FREQUENCIES, _PER_LAG * depth))
        lags = np.arange(1, len(var.coefs) + 1)
        polynomial = np.eye(size) - np.tensordot(shift[:, None] ** lags, var.coefs, 1)
        root = np.linalg.solve(polynomial, np.linalg.cholesky(var.cov) + 0j)
        return cls(Layout(size, depth), rows, shift, weights, root)

    @cached_property
    def powers(self) -> Complexes:
        """(frequency, lag)."""
        shift = self.shift[:, None]
        return np.hstack([shift ** np.arange(self.layout.depth + 1), (1 + shift) / 2])

    @cached_property
    def saturated(self) -> Floats:
        return np.asarray(2 * np.linalg.slogdet(self.root)[1] + self.layout.size)

    @cached_property
    def derivatives(self) -> Ints:
        """(3, parameter): a and b among a Point's vectors, and a's factor among its filters."""
        layout = self.layout
        size, row, column, fixed = layout.size, layout.row, layout.column, layout.depth + 2
        seen, cause = 2 * size + row, 3 * size + column
        by_kind = {
            Kind.LINK: (row, size + column, layout.lag),
            Kind.NOISE: (row, column, np.where(row == column, fixed, 0)),
            Kind.ROUGH: (row, row, fixed + 1),
            Kind.SENSOR: (seen, seen, fixed),
            Kind.PUSH: (row, cause, fixed + 2 + column),
            Kind.OFFSET: (seen, cause, fixed + 2 + column),
            Kind.POLE: (cause, cause, fixed + 2 + MOST_HIDDEN + column),
        }
        which = [layout.kind == kind for kind in by_kind]
        return np.array([np.select(which, each) for each in zip(*by_kind.values(), strict=True)])


class Point:
    """The likelihood at one value of the parameters. It is infinite where they make no model."""

    def __init__(self, spectrum: Spectrum, values: Floats) -> None:
        self.spectrum, self.values, part = spectrum, values, spectrum.layout.part
        eye, shift = np.eye(spectrum.layout.size), spectrum.shift[:, None]
        links, lower = part(values, Kind.LINK), part(values, Kind.NOISE)[0]
        self.memory = 1 / (1 - shift * part(values, Kind.POLE)[0, 0])
        rough = (np.abs(1 - shift) ** 2 * part(values, Kind.ROUGH)[0, :, 0])[:, :, None] * eye
        try:
            self.transfer = np.linalg.inv(eye - np.tensordot(spectrum.powers, links, 1))
            self.pushed = self.transfer @ part(values, Kind.PUSH)[0] * self.memory[:, None]
            self.hidden = self.pushed + part(values, Kind.OFFSET)[0] * self.memory[:, None]
            noise = lower + np.tril(lower, -1).T + rough
            self.process = self.transfer @ noise @ _adjoint(self.transfer)
            total = self.process + self.hidden @ _adjoint(self.hidden)
            root = np.linalg.cholesky(total + eye * part(values, Kind.SENSOR)[0])
        except np.linalg.LinAlgError:
            self.deviance = np.inf
            return
        self.whitener = np.linalg.inv(root)
        self.left = self.whitener @ spectrum.root
        flat = self.left.reshape(len(root), -1)
        each = np.vecdot(flat, flat).real + 2 * np.log(root.diagonal(0, 1, 2).real).sum(axis=1)
        self.deviance = float(spectrum.rows * spectrum.weights @ (each - spectrum.saturated))

    @cached_property
    def shares(self) -> tuple[Floats, Floats]:
        """Of each variable's variance: (variable, cause) of hidden causes, and of sensor noise."""
        layout, (shift, weights) = self.spectrum.layout, _frequencies(_FINE)
        fine = Point(Spectrum(layout, 1, shift, weights, np.eye(layout.size) + 0j), self.values)
        causes = np.tensordot(weights, np.abs(fine.hidden) ** 2, 1)
        white, rough = (layout.part(self.values, it)[0, :, 0] for it in (Kind.SENSOR, Kind.ROUGH))
        total = weights @ fine.process.diagonal(0, 1, 2).real + causes.sum(axis=1) + white
        return causes / total[:, None], np.minimum((white + rough) / total, 1)

    @cached_property
    def vectors(self) -> Complexes:
        """(frequency, variable, vector), whitened: the columns of H, of S_yx, of I and of U."""
        if not np.isfinite(self.deviance):
            raise np.linalg.LinAlgError("The spectrum is singular.")
        with_process = self.process + self.hidden @ _adjoint(self.pushed)
        white = self.whitener
        parts = [white @ self.transfer, white @ with_process, white, white @ self.hidden]
        return np.concatenate(parts, axis=2)

    @cached_property
    def filters(self) -> Complexes:
        """(frequency, filter)."""
        shift = self.spectrum.shift[:, None]
        halves = [0.5 + 0 * shift, np.abs(1 - shift) ** 2 / 2]
        return np.hstack([self.spectrum.powers, *halves, self.memory, shift * self.memory])

    @cached_property
    def misfit(self) -> Complexes:
        """PŜP − P, whitened."""
        return np.asarray(self.left @ _adjoint(self.left) - np.eye(self.spectrum.layout.size))

    @cached_property
    def _packed(self) -> tuple[Floats, Floats, Floats, Complexes]:
        adjoint, weights = _adjoint(self.vectors), self.spectrum.rows * self.spectrum.weights
        return _split(adjoint @ self.vectors), _split(self.filters), weights, adjoint

    def score(self, which: Ints) -> Floats:
        a, b, factor = self.spectrum.derivatives[:, which]
        pulls = self._pulls[:, b, a] * self.filters[:, factor]
        return np.asarray(self._packed[2] @ pulls.real)

    @cached_property
    def _pulls(self) -> Complexes:
        return np.asarray(self._packed[3] @ (self.misfit @ self.vectors))

    def information(self, which: Ints, others: Ints | None = None) -> Floats:
        """(which, others), or the symmetric (which, which)."""
        first = np.ascontiguousarray(self.spectrum.derivatives[:, which])
        second = first if others is None else self.spectrum.derivatives[:, others].copy()
        out = np.zeros((first.shape[1], second.shape[1]))
        _information(*self._packed[:3], first, second, others is None, out)
        return out + np.tril(out, -1).T if others is None else out

    def own_information(self, which: Ints) -> Floats:
        """The diagonal alone."""
        a, b, factor = self.spectrum.derivatives[:, which]
        real, imaginary = self._packed[0].transpose(2, 0, 1, 3)
        filters = self.filters.T[factor]
        crossed = (real[b, a] + 1j * imaginary[b, a]) * filters
        both = (crossed**2).real + real[a, a] * real[b, b] * np.abs(filters) ** 2
        return np.asarray(both @ self._packed[2])


def _adjoint(matrices: Complexes) -> Complexes:
    return matrices.conj().mT


def _split(values: Complexes) -> Floats:
    """(frequency, ...) as (..., real or imaginary, frequency), so that sums over it vectorise."""
    pairs = values.view(float).reshape(len(values), -1)
    return np.ascontiguousarray(pairs.T).reshape(*values.shape[1:], 2, len(values))


@kernel
def _information(
    gram: Floats,
    filters: Floats,
    weights: Floats,
    first: Ints,
    second: Ints,
    symmetric: bool,
    out: Floats,
) -> None:
    for k in range(first.shape[1]):
        a, b, f = first[0, k], first[1, k], first[2, k]
        for m in range(k + 1 if symmetric else second.shape[1]):
            c, d, g = second[0, m], second[1, m], second[2, m]
            total = 0.0
            for w in range(len(weights)):
                # Γ(d, a) and Γ(c, a) are read as conjugates, which keeps to two rows of `gram`.
                crossed = complex(gram[b, c, 0, w], gram[b, c, 1, w]) * complex(
                    gram[a, d, 0, w], -gram[a, d, 1, w]
                )
                straight = complex(gram[b, d, 0, w], gram[b, d, 1, w]) * complex(
                    gram[a, c, 0, w], -gram[a, c, 1, w]
                )
                real, imaginary = filters[g, 0, w], filters[g, 1, w]
                both = crossed * complex(real, imaginary) + straight * complex(real, -imaginary)
                total += weights[w] * (both.real * filters[f, 0, w] - both.imag * filters[f, 1, w])
            out[k, m] = total
