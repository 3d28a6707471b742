"""The published fit: its starts, and the choice of a* by the held-out likelihood."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.cluster.vq import kmeans, vq
from scipy.special import logsumexp

from rootward.data.panel import Panel
from rootward.data.terms import Terms
from rootward.published.relevance import Relevance
from rootward.runtime.arrays import Bools, Floats
from rootward.runtime.parallel import parallel_map
from rootward.runtime.progress import stage
from rootward.switching.chain import Independent
from rootward.switching.design import Design
from rootward.switching.emission import residual_map
from rootward.switching.engine import Fit, begin, converge, gather
from rootward.switching.scales import LEAST_NOISE, Scales

TOLERANCE = 1e-6
_MOST_SWEEPS, _TRIAL_SWEEPS, _RANDOM_STARTS = 1000, 10, 3
_THREADED_WORK = 1e7
_SHORTEST_SPELL, _MOST_SPELLS = 50, 200
# A window is wild if it strays this many times as far as the typical one of its spell.
_WILD = 2.0
_STRETCHES, _HELD_OUT_EVERY, _REFINING_FITS = 25, 5, 6


@dataclass(frozen=True, eq=False)
class Mixture:
    """The published model's settings."""

    lags: tuple[int, ...]
    n_modes: int
    student: bool
    prior_shape: float
    prior_rate: float
    n_jobs: int

    def design(self, panel: Panel) -> Design:
        no_spikes = np.zeros((len(panel.values), panel.n_targets), dtype=bool)
        return Design.build(
            panel, Terms.of(panel, self.lags), Scales.of(panel), no_spikes, self.n_jobs
        )

    def start(self, design: Design, probability: Floats, noise: Floats) -> Fit[Relevance]:
        sizes = self.n_modes, design.panel.n_targets, noise, len(self.lags)
        return begin(
            design,
            Relevance.prior(self.prior_shape, self.prior_rate, *sizes),
            Independent(probability.sum(axis=0)),
            probability,
            dof=5.0 if self.student else np.inf,
            cells=design.interpolated(),
        )

    def fit(self, panel: Panel, seed: int) -> Fit[Relevance]:
        """The best by its bound of a few starts: spells in turn or alike, and wild rows apart."""
        design, rng = self.design(panel), np.random.default_rng(seed)
        local, noise, wild = _local_fits(design)
        place = np.arange(len(design.rows)) / len(design.rows)
        labels = [(place * self.n_modes).astype(int)]
        for _ in range(_RANDOM_STARTS):
            spells = rng.permutation(4 * self.n_modes) % self.n_modes
            labels.append(spells[(place * len(spells)).astype(int)])
        for features in local:
            centres, _ = kmeans(features, min(self.n_modes, len(features)), iter=5, rng=rng)
            labels.append(vq(features, centres)[0][(place * len(features)).astype(int)])
        if self.n_modes > 1:
            labels.append(np.where(wild, 0, 1 + (place * (self.n_modes - 1)).astype(int)))
        guesses = [np.eye(self.n_modes)[each] for each in labels]

        def trial(probability: Floats) -> Fit[Relevance]:
            return converge(self.start(design, probability, noise), TOLERANCE, _TRIAL_SWEEPS)

        jobs, small = self.n_jobs, design.work < _THREADED_WORK
        trials = parallel_map(trial, guesses, label="Trying starts", n_jobs=jobs, small=small)
        best = max(trials, key=lambda each: each.bound)
        # Both overstate: a spell where modes mingle in it, and the mixture where readings are wild.
        noise = np.minimum(noise, _innovation_sizes(best))
        return finish(self.start(design, best.probability, noise))

    def tuned(self, fit: Fit[Relevance]) -> "Mixture":
        """These settings with the a* in [1e-8, 1e8] that best predicts held-out stretches."""
        from scipy.optimize import minimize_scalar

        panel = fit.design.panel
        rows = np.arange(len(panel.values))
        held_out = rows * _STRETCHES // len(rows) % _HELD_OUT_EVERY == _HELD_OUT_EVERY // 2
        kept = rows[~held_out]
        training, validation = (self.design(panel.select(each)) for each in (kept, rows[held_out]))
        probability = fit.probability[np.searchsorted(fit.design.rows, kept[training.rows])]

        def loss(exponent: float) -> float:
            start = replace(self, prior_shape=10**exponent).start(
                training, probability, fit.regression.noise
            )
            advance()
            return -held_out_likelihood(converge(start, 10 * TOLERANCE, 100), validation)

        grid = np.arange(-8.0, 9.0, 2.0)
        with stage("Tuning the prior", len(grid) + _REFINING_FITS) as advance:
            losses = {exponent: loss(exponent) for exponent in grid}
            best = min(losses, key=losses.__getitem__)
            near = np.clip([best - 2, best + 2], -8, 8)
            refined = minimize_scalar(loss, bounds=near, options={"maxiter": _REFINING_FITS})
        best = refined.x if refined.fun < losses[best] else best
        return replace(self, prior_shape=float(10**best))


def _local_fits(design: Design) -> tuple[list[Floats], Floats, Bools]:
    """Short spells by their coefficients and by their levels; the noise's size; the wild rows.

    Wild readings grow with a variable's spread, not its noise. They would overstate the noise of
    just the variables that are driven, and so shrink every gain into them below the threshold.
    """
    size, n_targets, cells = design.n_variables, design.panel.n_targets, design.interpolated()
    count = int(
        np.clip(len(design.rows) // max(4 * design.width, _SHORTEST_SPELL), 1, _MOST_SPELLS)
    )
    coefs, levels, spreads, wild = [], [], [], []
    for rows in np.array_split(np.arange(len(design.rows)), count):
        z = design.windows(rows, cells)
        # By the present and the first lag alone: of deep windows, most may hold a wild reading.
        away = np.abs(z[:, : 2 * size] - np.median(z[:, : 2 * size], axis=0))
        stray = (away / np.maximum(away.mean(axis=0), 1e-12)).max(axis=1)
        wild.append(stray > _WILD * np.median(stray))
        z = z[~wild[-1]][: 20 * design.width]
        levels.append(z[:, :size].mean(axis=0))
        y, x = np.hsplit(
            (z - z.mean(axis=0))[:, :-1] / np.tile(design.scales.change, len(design.lags) + 1),
            [size],
        )
        coefs.append(np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ y[:, :n_targets]))
        spreads.append(np.sqrt(np.mean((y[:, :n_targets] - x @ coefs[-1]) ** 2, axis=0)))
    noise = design.scales.change.copy()
    noise[:n_targets] *= np.maximum(np.median(spreads, axis=0), LEAST_NOISE)
    return [np.reshape(coefs, (count, -1)), np.array(levels)], noise, np.concatenate(wild)


def _innovation_sizes(fit: Fit[Relevance]) -> Floats:
    """(variable,): each target's residual standard deviation; an input's usual change."""
    posterior, sizes = fit.regression, fit.regression.noise
    to_residual = residual_map(posterior.coefs, fit.design.width) * posterior.units
    squares = ((to_residual @ gather(fit)[1]) * to_residual).sum(axis=(0, 2))
    targets = slice(len(squares))
    variance = sizes[targets] ** 2 * squares / fit.weights.sum()
    sizes[targets] = np.sqrt(np.maximum(variance, fit.design.scales.noise_floor))
    return sizes


def finish(fit: Fit[Relevance]) -> Fit[Relevance]:
    with stage("Fitting the mixture"):
        return converge(fit, TOLERANCE, _MOST_SWEEPS)


def held_out_likelihood(fit: Fit[Relevance], validation: Design) -> float:
    """The mean log density of the complete windows of other rows, at the posterior means."""
    emission = fit.regression.emission
    plain = replace(emission, covariance_root=np.zeros_like(emission.covariance_root))
    unknown = np.full(len(validation.column), np.nan)
    distance = np.vstack(
        [plain.distances(validation.windows(block, unknown)) for block in validation.blocks]
    )
    distance = distance[~np.isnan(distance[:, 0])]
    log_share = np.log(fit.probability.mean(axis=0) + 1e-300)
    joint = log_share + emission.log_norm + fit.tails.log_density(distance)
    return float(logsumexp(joint, axis=1).sum() / max(len(joint), 1))
