"""A linear model of several variables, and the causal measures that follow from it."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from rootward.data.record import Name
from rootward.linear import checks, riccati, spectra
from rootward.linear.bands import Bands, named_edges
from rootward.linear.regions import region_strength
from rootward.linear.riccati import ReducedFilter, StateSpace
from rootward.runtime.arrays import Complexes, Floats, Ints
from rootward.runtime.errors import DataError, check_flags
from rootward.runtime.progress import stage

if TYPE_CHECKING:
    from xarray import DataArray

Group = Name | Iterable[Name] | None
Regions = Mapping[Name, Iterable[Name]] | None

DEFAULT_FREQUENCIES = 129
BAND_NODES = 128


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LinearSystem:
    """A VAR (`coefs`) or a state-space model (`A`, `C`, `K`). Build one with a `from_` method.

    Measures are labelled [target, source]. Frequencies are in Hz given `rate`, else in cycles a
    sample. Granger causality is in nats, conditional on all other variables, and zero on the
    diagonal. Coherence, directed coherence, DTF and PDC are magnitudes: they are not squared.
    """

    cov: Floats
    """The covariance of the innovations."""
    names: tuple[Name, ...]
    rate: float | None = None
    coefs: Floats | None = None
    """(lag, target, source) for a VAR, lag 1 first."""
    A: Floats | None = None
    C: Floats | None = None
    K: Floats | None = None

    def __post_init__(self) -> None:
        if len(self.names) != len(self.cov) or len(set(self.names)) != len(self.cov):
            raise DataError(f"names is {self.names!r}. Give {len(self.cov)} different names.")
        if self.rate is not None and not (isinstance(self.rate, Real) and 0 < self.rate < np.inf):
            raise DataError(f"rate is {self.rate!r}. Use a positive number of samples a second.")

    @classmethod
    def from_var(
        cls,
        coefs: ArrayLike,
        cov: ArrayLike,
        *,
        names: Iterable[Name] | None = None,
        rate: float | None = None,
    ) -> Self:
        """x[t] = Σ_l coefs[l − 1] x[t − l] + e[t], with `coefs` as (lag, target, source)."""
        n = len(checks.numbers("cov", cov, rows=None, columns=None))
        return cls(
            coefs=checks.numbers("coefs", coefs, lag=None, target=n, source=n),
            cov=checks.covariance("cov", cov, n),
            names=_named(names, n),
            rate=rate,
        )

    @classmethod
    def from_innovations(
        cls,
        A: ArrayLike,
        C: ArrayLike,
        K: ArrayLike,
        V: ArrayLike,
        *,
        names: Iterable[Name] | None = None,
        rate: float | None = None,
    ) -> Self:
        """z[t+1] = A z[t] + K e[t], x[t] = C z[t] + e[t], with cov e = V."""
        A, C = checks.dynamics(A, C)
        K = checks.numbers("K", K, state=len(A), variable=len(C))
        V = checks.covariance("V", V, len(C))
        if not riccati.decays(A - K @ C):
            raise DataError(
                f"The model is not minimum phase: A - K C has spectral radius "
                f"{checks.spectral_radius(A - K @ C):.4g}, so e is not the innovation of x. "
                "from_noise(A, C, K @ V @ K.T, V, K @ V) finds the form that is."
            )
        return cls(A=A, C=C, K=K, cov=V, names=_named(names, len(C)), rate=rate)

    @classmethod
    def from_noise(
        cls,
        A: ArrayLike,
        C: ArrayLike,
        W: ArrayLike,
        N: ArrayLike,
        S: ArrayLike | None = None,
        *,
        names: Iterable[Name] | None = None,
        rate: float | None = None,
    ) -> Self:
        """z[t+1] = A z[t] + w[t], x[t] = C z[t] + η[t], with cov w = W, cov η = N, E[w η'] = S."""
        A, C = checks.dynamics(A, C)
        n, r = C.shape
        W, N = checks.numbers("W", W, rows=r, columns=r), checks.numbers("N", N, rows=n, columns=n)
        S = np.zeros((r, n)) if S is None else checks.numbers("S", S, state=r, variable=n)
        return cls.from_innovations(*checks.innovations_form(A, C, W, N, S), names=names, rate=rate)

    def granger(
        self, *, source: Group = None, target: Group = None, regions: Regions = None
    ) -> "DataArray":
        """(target, source) among variables or `regions`; or one number, between two groups."""
        if regions:
            values = region_strength(self._standardised, self._members(regions))[..., 0]
            return labelled("granger", values, target=list(regions), source=list(regions))
        if source is not None or target is not None:
            return labelled("granger", spectra.group_strength(*self._between(source, target))[0])
        if self.coefs is not None:
            return self._pairs("granger", riccati.var_granger(self.coefs, self.cov))
        from rootward.linear.chandrasekhar import state_space_strength

        return self._pairs("granger", state_space_strength(self._standardised()))

    def spectral_granger(
        self,
        freqs: ArrayLike | None = None,
        *,
        source: Group = None,
        target: Group = None,
        regions: Regions = None,
    ) -> "DataArray":
        """Geweke's measure: (target, source, frequency), or (frequency,) between two groups."""
        freqs, omega = self._frequencies(freqs)
        if regions:
            values = region_strength(self._standardised, self._members(regions), omega)[..., 1:]
            ends = list(regions)
            return labelled("spectral_granger", values, target=ends, source=ends, frequency=freqs)
        if source is not None or target is not None:
            values = spectra.group_spectrum(*self._between(source, target), omega)[0]
            return labelled("spectral_granger", values, frequency=freqs)
        n = len(self.names)
        values = np.empty((n, n, len(omega)))
        with stage("Spectral Granger causality", n) as advance:
            for column, reduced in enumerate(self._without_each_source()):
                values[:, column] = spectra.source_spectrum(*reduced, omega)
                values[column, column] = 0
                advance()
        return self._pairs("spectral_granger", values, frequency=freqs)

    def band_granger(
        self, bands: Bands, *, source: Group = None, target: Group = None, regions: Regions = None
    ) -> "DataArray":
        """The mean of `spectral_granger` over (low, high), or over each of several named bands."""
        edges = named_edges(bands, self.rate)[1] * (self.rate or 1)
        nodes, weights = np.polynomial.legendre.leggauss(BAND_NODES)
        freqs = edges[:, :1] + np.diff(edges) * (nodes + 1) / 2
        spectrum = self.spectral_granger(
            freqs.ravel(), source=source, target=target, regions=regions
        )
        means = spectrum.to_numpy().reshape(*spectrum.shape[:-1], *freqs.shape) @ weights / 2
        axes: dict[str, Any] = {
            str(axis): list(regions or self.names) for axis in spectrum.dims[:-1]
        }
        if isinstance(bands, Mapping):
            return labelled("band_granger", means, **axes, band=list(bands))
        return labelled("band_granger", means[..., 0], **axes)

    def coherence(self, freqs: ArrayLike | None = None) -> "DataArray":
        """|S_ij| / √(S_ii S_jj), for the cross-spectrum S. Symmetric, and not squared."""
        freqs, transfer = self._transfer(freqs)
        values = spectra.coherence(transfer, riccati.unit_noise(self.cov)[1])
        return self._by_frequency("coherence", values, freqs)

    def directed_coherence(self, freqs: ArrayLike | None = None) -> "DataArray":
        """σ_j |H_ij| / √(Σ_m σ_m² |H_im|²), for the transfer function H. Not squared."""
        freqs, transfer = self._transfer(freqs)
        values = spectra.normalised(transfer, axis=2)
        return self._by_frequency("directed_coherence", values, freqs)

    def dtf(self, freqs: ArrayLike | None = None) -> "DataArray":
        """The directed transfer function |H_ij| / √(Σ_m |H_im|²). Not squared; units matter."""
        freqs, transfer = self._transfer(freqs)
        in_units = transfer / np.sqrt(np.diag(self.cov))
        return self._by_frequency("dtf", spectra.normalised(in_units, axis=2), freqs)

    def pdc(self, freqs: ArrayLike | None = None, *, generalised: bool = False) -> "DataArray":
        """Partial directed coherence |G_ij| / √(Σ_m |G_mj|²), G = H⁻¹. Not squared.

        Units matter, unless it is `generalised`, with each row of G over its innovation's size.
        """
        check_flags(generalised=generalised)
        freqs, whitener = self._whitener(freqs)
        in_units = whitener if generalised else whitener * np.sqrt(np.diag(self.cov))[:, None]
        return self._by_frequency("pdc", spectra.normalised(in_units, axis=1), freqs)

    def __repr__(self) -> str:
        size = "" if self.A is None else f"{len(self.A)} states"
        size += "" if self.coefs is None else f"a VAR of order {len(self.coefs)}"
        return f"<LinearSystem of {len(self.names)} variables, {size}>"

    def _standardised(self, sources: Ints | None = None) -> StateSpace:
        """The model with unit innovations. A VAR keeps only the lags of `sources` as states."""
        if self.coefs is not None:
            hidden = np.arange(len(self.names)) if sources is None else sources
            return riccati.hidden_lags(*riccati.standardised_var(self.coefs, self.cov), hidden)
        assert self.A is not None and self.C is not None and self.K is not None  # noqa: PT018
        return riccati.standardised(StateSpace(self.A, self.C, self.K, self.cov))

    def _without_each_source(self) -> Iterator[tuple[StateSpace, Floats, Floats]]:
        if self.coefs is not None:
            for source in np.arange(len(self.names))[:, None]:
                model = self._standardised(source)
                gain, excess = riccati.reduced_filter(model, source)
                yield model, gain, np.diag(excess)
            return
        from rootward.linear.chandrasekhar import without_source

        model = self._standardised()
        precision = np.asarray(np.linalg.inv(model.V))
        for column in range(len(self.names)):
            yield model, *without_source(model, precision, column)

    def _between(self, source: Group, target: Group) -> tuple[StateSpace, ReducedFilter, Ints]:
        sources, targets = self._positions(source, "source"), self._positions(target, "target")
        if shared := [self.names[each] for each in np.intersect1d(sources, targets)]:
            raise DataError(f"{shared[0]!r} is in both source and target. Keep it in one.")
        model = self._standardised(sources)
        return model, riccati.reduced_filter(model, sources), targets[None]

    def _positions(self, group: Group, option: str) -> Ints:
        members = (
            list(group) if isinstance(group, Iterable) and not isinstance(group, str) else [group]
        )
        known: dict[Any, int] = {
            **{i: i for i in range(len(self.names))},
            **{n: i for i, n in enumerate(self.names)},
        }
        if not members or not all(isinstance(it, Hashable) and it in known for it in members):
            raise DataError(
                f"{option} is {group!r}. Give both source and target, as names or positions among "
                f"the system's variables: {', '.join(map(repr, self.names[:10]))}."
            )
        return np.unique([known[member] for member in members])

    def _members(self, regions: Mapping[Name, Iterable[Name]]) -> list[Ints]:
        members = [self._positions(own, f"The region {name!r}") for name, own in regions.items()]
        if (counts := np.bincount(np.concatenate(members))).max() > 1:
            raise DataError(f"{self.names[counts.argmax()]!r} is in two regions. Keep it in one.")
        return members

    def _frequencies(self, given: ArrayLike | None) -> tuple[Floats, Floats]:
        """The frequencies as labels and in radians a sample, if the model has a spectrum."""
        rate = self.rate or 1
        given = np.linspace(0, rate / 2, DEFAULT_FREQUENCIES) if given is None else given
        freqs = checks.numbers("freqs", np.atleast_1d(given), frequency=None)
        checks.within_nyquist(freqs, self.rate)
        self._check_stable()
        return freqs, 2 * np.pi * freqs / rate

    def _check_stable(self) -> None:
        if not riccati.decays(transition := self._standardised().A):
            raise DataError(
                f"The model is not stable (spectral radius {checks.spectral_radius(transition):.6g}"
                "), so it has no spectrum. granger() does not need one; for measures in "
                "frequency, difference or high-pass the data and fit again."
            )

    def _whitener(self, given: ArrayLike | None) -> tuple[Floats, Complexes]:
        freqs, omega = self._frequencies(given)
        if self.coefs is None:
            return freqs, spectra.state_space_whitener(self._standardised(), omega)
        return freqs, spectra.var_whitener(riccati.standardised_var(self.coefs, self.cov)[0], omega)

    def _transfer(self, given: ArrayLike | None) -> tuple[Floats, Complexes]:
        freqs, whitener = self._whitener(given)
        return freqs, np.asarray(np.linalg.inv(whitener))

    def _by_frequency(self, measure: str, values: Floats, freqs: Floats) -> "DataArray":
        return self._pairs(measure, np.moveaxis(values, 0, -1), frequency=freqs)

    def _pairs(self, measure: str, values: Floats, **axes: Floats) -> "DataArray":
        return labelled(measure, values, target=self.names, source=self.names, **axes)


class Momentary(LinearSystem):
    """A model that holds for a moment only, and so need not be stable."""

    def _check_stable(self) -> None:
        return


def _named(names: Iterable[Name] | None, n: int) -> tuple[Name, ...]:
    return tuple(f"x{i}" for i in range(n)) if names is None else tuple(names)


def labelled(measure: str, values: ArrayLike, **axes: Sequence[Any] | Floats) -> "DataArray":
    import pandas as pd
    from xarray import DataArray

    coords = {axis: pd.Index(labels, name=axis) for axis, labels in axes.items()}
    return DataArray(values, coords=coords, dims=list(axes), name=measure)
