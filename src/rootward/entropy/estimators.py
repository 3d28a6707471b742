"""Estimators of the conditional mutual information I(X; Y | Z), in nats.

Taking any function of Z from X and from Y leaves I(X; Y | Z) unchanged, so both estimators start
from the residuals of a regression on Z. Slow tags then keep their resolution, and shifting X's
residual in time gives a surrogate with no link to Y.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import chdtri, digamma, ndtr, ndtri

from rootward.runtime.arrays import Floats
from rootward.runtime.errors import check_choice, check_count

# Further coordinates would thin the neighbourhoods out; the regression still takes them all.
SEARCHED_CONDITIONS = 3
_ROWS_PER_FEATURE = 20
_TEST_NEIGHBOURS = 15
# Far below any real residual, and far above what rounding leaves of an exact fit.
_FLOOR = 1e-9


@dataclass(frozen=True, eq=False)
class Sample:
    """The residuals of X and Y, ready for an estimator. Points are in the order of time."""

    x: Floats
    """(version, coordinate, point): the candidates for X, or the surrogates of one."""
    y: Floats
    z: Floats
    """(coordinate, point)."""


@dataclass(frozen=True)
class Gaussian:
    """I = -½ ln(1 - R²) of the residuals: half the Granger value, and blind to curved links."""

    fewest_rows = 12

    def for_tests(self, rows: int) -> "Gaussian":
        return self

    def prepare(self, x: Floats, y: Floats, z: Floats) -> Sample:
        x, y = _residuals(x, y, z)
        basis = np.linalg.qr(x.swapaxes(1, 2))[0].swapaxes(1, 2)
        return Sample(basis, y / np.linalg.norm(y), z)

    def estimate(self, sample: Sample) -> Floats:
        explained = np.sum((sample.x @ sample.y) ** 2, axis=1)
        return np.asarray(-0.5 * np.log1p(-np.minimum(explained, 1 - 1e-15)))

    def comparable(self, values: Floats, sample: Sample, shifted: bool) -> Floats:
        """Values on a scale where those of surrogates are near to normal."""
        # A shifted residual spreads over the degrees of freedom that the regression took.
        rows = len(sample.y)
        return np.cbrt(values * (rows / (rows - len(sample.z) - 1) if shifted else 1))

    def chance(self, rows: int, width: int, p: float) -> float:
        """The value that an unrelated X of `width` coordinates exceeds with probability `p`."""
        return float(chdtri(width, p)) / (2 * rows)

    def seconds(self, rows: int, conditions: int) -> float:
        """The rough cost of one estimate, on one core."""
        return 1e-9 * rows * (4 + conditions)


@dataclass(frozen=True)
class Kraskov:
    """I = ψ(k) - ⟨ψ(n_xz + 1) + ψ(n_yz + 1) - ψ(n_z + 1)⟩, on the normal scores of each axis."""

    k: int
    strict: bool = False
    """Whether each coordinate of Z has full weight, so that no indirect link slips through.

    Otherwise they share one weight and the tails of X and Y are drawn in, which leaves those two
    finer neighbourhoods and a strong link far less bias.
    """

    @property
    def fewest_rows(self) -> int:
        return max(30, 2 * self.k)

    def for_tests(self, rows: int) -> "Kraskov":
        """More neighbours, for choices and verdicts: less noise, and surrogates share the bias."""
        return Kraskov(max(self.k, min(_TEST_NEIGHBOURS, rows // 30)), strict=True)

    def prepare(self, x: Floats, y: Floats, z: Floats) -> Sample:
        x, y = _residuals(x, y, _with_bends(z))
        x, y, z = map(_normal_scores, (x, y, z[:SEARCHED_CONDITIONS]))
        if self.strict or not len(z):
            return Sample(x, y, z)
        return Sample(_drawn_in(x), _drawn_in(y), z / len(z))

    def estimate(self, sample: Sample) -> Floats:
        from rootward.entropy.neighbours import count_neighbours, count_on_a_line

        rows, conditional = len(sample.y), len(sample.z) > 0
        given = sample.z if conditional else sample.y[None]
        time = np.argsort(given[0]).astype(np.int32)
        x, y, z = (
            each.astype(np.float32).take(time, axis=-1) for each in (sample.x, sample.y, given)
        )
        # Rows close in time are alike for that reason alone, so they are not neighbours.
        window = rows // 200
        radii, (n_z, n_xz, n_yz) = count_neighbours(x, y, z, time, self.k, window)
        if not conditional:
            n_z = (np.maximum(time - window, 0) + np.maximum(rows - 1 - time - window, 0))[None]
            n_xz = count_on_a_line(sample.x[:, 0].astype(np.float32), radii, time, window)
        psi = digamma(np.arange(1, rows + 1))
        return np.asarray(psi[self.k - 1] - (psi[n_xz] + psi[n_yz] - psi[n_z]).mean(axis=1))

    def comparable(self, values: Floats, sample: Sample, shifted: bool) -> Floats:
        return values

    def chance(self, rows: int, width: int, p: float) -> float:
        return float(-ndtri(p) * 1.1 / np.sqrt(rows * self.k))

    def seconds(self, rows: int, conditions: int) -> float:
        return float(rows * (4e-8 * (self.k + 4) + 2e-10 * rows**0.85))


Estimator = Gaussian | Kraskov


def choose_estimator(name: str, k: int) -> Estimator:
    check_choice("estimator", name, ("kraskov", "gaussian"))
    k = check_count("k", k)
    return Kraskov(k) if name == "kraskov" else Gaussian()


def _residuals(x: Floats, y: Floats, features: Floats) -> tuple[Floats, Floats]:
    series = np.vstack([x.reshape(-1, len(y)), y])
    series -= series.mean(axis=1, keepdims=True)
    if len(features):
        centred = features - features.mean(axis=1, keepdims=True)
        basis, lengths, _ = np.linalg.svd(centred.T, full_matrices=False)
        basis = basis[:, lengths > 1e-12 * lengths[0]]
        series -= series @ basis @ basis.T
    # What Z determines exactly becomes noise, the same for every X whatever its place in the batch.
    noise = _FLOOR * np.random.default_rng(0).standard_normal((x.shape[1] + 1, len(y)))
    return series[:-1].reshape(x.shape) + noise[:-1], series[-1] + noise[-1]


def _with_bends(z: Floats) -> Floats:
    """z, and hinges at its quantiles, so that the regression follows curves in each coordinate."""
    knots = min(len(z.T) // (_ROWS_PER_FEATURE * max(len(z), 1)) - 1, round(len(z.T) ** 0.25))
    if len(z) == 0 or knots < 1:
        return z
    # Knots are even in the normal score, since the tails hold much of a curve's variance.
    places = ndtr(np.linspace(-2.2, 2.2, knots + 2)[1:-1])
    hinges = np.abs(z - np.quantile(z, places, axis=1)[:, :, None])
    return np.vstack([z, *hinges])


def _normal_scores(series: Floats) -> Floats:
    scores = np.empty(series.shape)
    np.put_along_axis(scores, np.argsort(series), _scores_of_ranks(series.shape[-1]), axis=-1)
    return scores


def _drawn_in(scores: Floats) -> Floats:
    """Between normal scores, which overstate a strong link, and ranks, which understate it."""
    return np.asarray(4.5 * ndtr(scores / 1.25))


@lru_cache(maxsize=4)
def _scores_of_ranks(count: int) -> Floats:
    return np.asarray(ndtri((np.arange(count) + 0.5) / count))
