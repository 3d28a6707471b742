"""Quick score tests that propose extra terms, from among very many, for an exact test."""

from collections.abc import Iterator

import numpy as np
from scipy import fft
from scipy.special import chdtri

from rootward.runtime.arrays import Bools, Floats, Ints, Reals
from rootward.structure.extras import BENDS, Extra, Series

LONGEST_DELAY = 600
CURVED_LAGS = (1, 2, 3)
_PRODUCT_LAGS, _MOST_FACTORS = 2, 40
_EACH, _CURVE_ROWS = 3, 5000
_MOST_CELLS = 1 << 22
# A screen lets through what reaches this share of the χ² that the exact test will ask for.
_LENIENCY = 0.7
_LEVEL = 0.01


def needed(shape: str, size: int, longest: int) -> float:
    """The χ² that a record of `size` variables reaches by chance once in a hundred."""
    tries = {"line": longest, "curve": len(CURVED_LAGS), "product": size * _PRODUCT_LAGS / 2}
    return float(chdtri(BENDS if shape == "curve" else 1, _LEVEL / (size**2 * tries[shape])))


def longest_delay(bounds: Ints) -> int:
    lengths = np.diff(bounds)
    return int(np.clip(lengths @ lengths / lengths.sum() / 8, 1, LONGEST_DELAY))


def whitened(values: Floats) -> Floats:
    """Each column less what its last value foretells, in its usual size, with the wild ones cut."""
    past = values[:-1] - values.mean(axis=0)
    memory = np.einsum("ti,ti->i", values[1:], past) / (np.einsum("ti,ti->i", past, past) + 1e-30)
    news = np.zeros(values.shape, dtype=np.float32)
    news[1:] = values[1:] - memory * past - values.mean(axis=0)
    return tamed(news)


def tamed(values: Reals) -> Floats:
    limit = 5 * np.sqrt(np.einsum("ti,ti->i", values, values) / len(values))
    cut = np.clip(values, -limit, limit).astype(np.float32)
    return np.asarray(cut / np.sqrt(np.einsum("ti,ti->i", cut, cut) / len(cut) + 1e-30))


class Lookback:
    """Every source's news at every delay before some rows.

    Cross-spectra are summed over blocks of rows, so the cost of all delays is about that of a few.
    """

    def __init__(self, rows: Ints, values: Floats, longest: int) -> None:
        self.longest, self.length = longest, fft.next_fast_len(3 * longest + 1, real=True)
        step = self.length - longest
        blocks, place = np.unique(rows // step, return_inverse=True)
        self.places = place, longest + rows % step
        spans = np.clip(blocks[:, None] * step + np.arange(-longest, step), 0, len(values) - 1)
        used, where = np.unique(spans, return_inverse=True)
        news = whitened(values if len(used) == len(values) else values[used])
        self.sources = fft.rfft(news[where.reshape(spans.shape).T], axis=0).conj()

    def squares(self, errors: Floats) -> Iterator[Floats]:
        """For each target, (source, delay): the χ² of its errors against the news so long ago."""
        (_, blocks, size), rows = self.sources.shape, len(errors)
        laid = np.zeros((blocks, self.length, errors.shape[1]), dtype=np.float32)
        laid[self.places] = tamed(errors)
        targets = fft.rfft(laid, axis=1).transpose(1, 2, 0)
        batch = max(_MOST_CELLS // (self.length * size), 1)
        for first in range(0, errors.shape[1], batch):
            crossed = np.ascontiguousarray(targets[:, first : first + batch]) @ self.sources
            lagged = fft.irfft(crossed.transpose(1, 2, 0), self.length)[:, :, : self.longest + 1]
            # A dead time is a peak. What lifts every delay is a slow cause that both tags feel.
            background = np.minimum(lagged**2, 9 * rows).mean(axis=2, keepdims=True)
            yield from lagged**2 / np.maximum(background, rows)


def far_delays(
    errors: Floats, targets: Ints, lookback: Lookback, allowed: Bools, depth: int
) -> Iterator[Extra]:
    least = _LENIENCY * needed("line", len(allowed), lookback.longest)
    for target, squares in zip(targets.tolist(), lookback.squares(errors), strict=True):
        beyond = squares[:, depth + 1 :]
        for source in _best(beyond.max(axis=1) * allowed[target], least):
            yield Extra(target, "line", (source,), depth + 1 + int(beyond[source].argmax()))


def curves(
    errors: Floats, targets: Ints, rows: Ints, series: Series, allowed: Bools, lags: tuple[int, ...]
) -> Iterator[Extra]:
    """Curves and products. Each square is over its own variance, so uneven noise makes none."""
    size, some = len(allowed), slice(None, None, -(-len(rows) // _CURVE_ROWS))
    errors, rows = tamed(errors[some]), rows[some]
    earlier = np.array([series.earlier(rows, lag) for lag in lags])
    used, where = np.unique(earlier, return_inverse=True)
    values, where = series.values[used], where.reshape(earlier.shape)
    bends = series.bends(values, slice(None)).astype(np.float32).transpose(1, 0, 2)
    bends = bends.reshape(len(used), -1)
    laid = np.zeros((len(used), len(lags), len(targets)), dtype=np.float32)
    laid[where, np.arange(len(lags))[:, None]] = errors
    squares = _squares(laid.reshape(len(used), -1), bends).reshape(
        len(lags), len(targets), size, -1
    )
    squares, least = squares.sum(axis=3), _LENIENCY * needed("curve", size, 1)
    for place, target in enumerate(targets.tolist()):
        for source in _best(squares[:, place].max(axis=0) * allowed[target], least):
            yield Extra(target, "curve", (source,), lags[squares[:, place, source].argmax()])

    factors, least = series.factors(values, slice(None)), _LENIENCY * needed("product", size, 1)
    for lag, at in zip(lags[:_PRODUCT_LAGS], where, strict=False):
        x = np.ascontiguousarray(factors[at].T, dtype=np.float32)
        first, second = _pairs(x, errors)
        squares = np.hstack(
            [
                _squares(errors, (x[first[part]] * x[second[part]]).T)
                for part in np.array_split(np.arange(len(first)), len(first) // 64 + 1)
            ]
        )
        for target, mine in zip(targets.tolist(), squares, strict=True):
            for pair in _best(mine * allowed[target, first] * allowed[target, second], least):
                yield Extra(target, "product", (int(first[pair]), int(second[pair])), lag)


def _pairs(x: Reals, errors: Floats) -> tuple[Ints, Ints]:
    """Every pair of sources or, of many, those whose size tells most of the errors' size."""
    chosen = np.arange(len(x))
    if len(x) > _MOST_FACTORS:
        sizes = np.abs(errors) - np.abs(errors).mean(axis=0)
        telling = (np.abs(x) @ sizes).max(axis=1) / (np.abs(x).std(axis=1) + 1e-12)
        chosen = np.sort(np.argsort(-telling)[:_MOST_FACTORS])
    first, second = np.triu_indices(len(chosen), 1)
    return chosen[first], chosen[second]


def _squares(errors: Reals, features: Reals) -> Floats:
    """(target, feature)."""
    return np.asarray((errors.T @ features) ** 2 / ((errors**2).T @ features**2 + 1e-3))


def _best(squares: Floats, least: float) -> list[int]:
    return [at for at in np.argsort(-squares)[:_EACH].tolist() if squares[at] > least]
