"""The published method: a mixture of vector autoregressions under one sparse prior."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import Literal

import numpy as np

from rootward.data.filling import prepare_for_links
from rootward.data.lags import lag_set, on_grid, reported
from rootward.io.intake import Data, Tags, as_record
from rootward.linear.riccati import var_granger
from rootward.links.systems import mode_var
from rootward.links.verdict import Columns, first_strong_lag
from rootward.published.mixture import TOLERANCE, Mixture, finish
from rootward.results.finding import provenance
from rootward.results.graph import link_table
from rootward.results.mode_tables import mode_fields, mode_link_table
from rootward.results.switching import SwitchingResult
from rootward.runtime.arrays import Floats
from rootward.runtime.errors import DataError, check_choice, check_count
from rootward.runtime.parallel import single_threaded_blas
from rootward.sources.any_fit import with_guard
from rootward.sources.guard import Mixed, check_mixed
from rootward.switching.chain import appearance_order
from rootward.switching.limits import check_dense_work, check_size
from rootward.switching.notes import fit_notes

_PRIOR_SHAPE, _GUARD_FDR = 1.0, 0.05


@single_threaded_blas()
def mixture_granger(
    data: Data,
    *,
    modes: int = 2,
    lags: int | Iterable[int] = 1,
    noise: Literal["student", "gaussian"] = "student",
    threshold: float = 1e-3,
    prior_shape: float | Literal["tune"] = _PRIOR_SHAPE,
    prior_rate: float = 1e-8,
    mixed: Mixed = "auto",
    tags: Tags = None,
    rate: float | None = None,
    seed: int = 0,
    n_jobs: int = -1,
) -> SwitchingResult:
    """Prabhakaran's multi-model Granger causality. For real records, prefer `discover`.

    Args:
        data: A path, Record, frame, array, MNE object, or several of them as trials.
        modes: The number of local models.
        lags: An order, or a set of lags.
        noise: "gaussian" is chapter 3 of the thesis and "student" is chapter 4.
        threshold: A link is significant where its relevance, 1 / E[β], exceeds this at some lag.
        prior_shape: a*, or "tune" to choose it by held-out likelihood.
        prior_rate: b*.
        mixed: Guard against volume conduction. "auto" does so for EEG, MEG and their like.
        tags: A tag sheet, as in `read`.
        rate: Rows a second, where the data has no times.
        seed: For the random starts.
        n_jobs: Workers; -1 uses every core. The result does not depend on it.
    """
    check_choice("noise", noise, ("student", "gaussian"))
    check_mixed(mixed)
    model = Mixture(
        lags=lag_set(lags),
        n_modes=check_count("modes", modes),
        student=noise == "student",
        prior_shape=_PRIOR_SHAPE
        if str(prior_shape) == "tune"
        else _positive("prior_shape", prior_shape),
        prior_rate=_positive("prior_rate", prior_rate),
        n_jobs=n_jobs,
    )
    threshold, seed = _positive("threshold", threshold), check_count("seed", seed, 0)
    panel = prepare_for_links(as_record(data, rate=rate, tags=tags))
    asked, model = model.lags, replace(model, lags=on_grid(model.lags, panel.step))
    check_size(panel, model.lags)
    check_dense_work(panel, model.lags, 30 * model.n_modes)
    fit = model.fit(panel, seed)
    if prior_shape == "tune":
        model = model.tuned(fit)
        fit = finish(model.start(fit.design, fit.probability, fit.regression.noise))

    size, n_targets = fit.design.n_variables, panel.n_targets
    order, posterior = appearance_order(fit.probability), fit.regression

    def by_link(entries: Floats) -> Floats:
        """(..., target, M) as (..., target, source, lag), with a row of zeros for each input."""
        out = np.zeros((*entries.shape[:-2], size, len(model.lags), size))
        out[..., :n_targets, :, :] = entries[..., :-1].reshape(*entries.shape[:-1], -1, size)
        return out.swapaxes(-1, -2)

    coefs, relevance = by_link(posterior.coefs[order]), by_link(posterior.relevance)
    coefs *= (posterior.noise[:, None] / posterior.noise)[:, :, None]
    precisions = posterior.noise_precision * fit.tails.level
    noises = np.diag(posterior.noise[:n_targets] ** 2) / precisions[order, None, None]
    vars = [mode_var(fit.design, *each) for each in zip(coefs[:, :n_targets], noises, strict=True)]
    strength = np.array([var_granger(*var) for var in vars])
    lag = first_strong_lag(relevance)
    gains = np.take_along_axis(coefs, lag[None, :, :, None], axis=-1)[..., 0]
    gains *= panel.preparation.scale[:, None] / panel.preparation.scale

    def columns(weights: Floats) -> Columns:
        gain = np.tensordot(weights, gains, 1)
        return {
            "strength": np.tensordot(weights, strength, 1),
            "sign": np.sign(gain).astype(np.int64),
            "delay": np.array(model.lags)[lag],
            "relevance": relevance.max(axis=-1),
            "significant": relevance.max(axis=-1) > threshold,
            "gain": gain,
        }

    probability, converged = fit.probability[:, order], fit.settled(TOLERANCE)
    whole, *each = map(columns, [probability.mean(axis=0), *np.eye(model.n_modes)])
    judged = with_guard(panel, mixed, _GUARD_FDR, whole, each, (fit.design.rows, probability))
    return SwitchingResult(
        method="mixture",
        links=link_table(panel, **judged.overall),
        mode_links=mode_link_table(panel, judged.by_mode),
        lags=reported(model.lags, panel.step),
        systems=tuple(var.system(panel) for var in vars),
        converged=converged,
        bound=fit.bound,
        settings={
            "modes": model.n_modes,
            "lags": list(asked),
            "noise": noise,
            "threshold": threshold,
            "prior_shape": model.prior_shape,
            "prior_rate": model.prior_rate,
            "seed": seed,
        },
        **mode_fields(fit.design, fit.cells, probability),
        **provenance(panel, *fit_notes(fit, converged), *judged.notes),
    )


def _positive(option: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise DataError(f"{option} is {value!r}. Use a positive number.")
    return float(value)
