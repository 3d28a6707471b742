"""How the mode of a row depends on the mode of the row before."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy.special import digamma, gammaln, logsumexp

from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.compiled import kernel

# Pseudo-counts of staying in a mode, and of leaving it for any other.
STAYS, LEAVES = 50.0, 0.5
# Modes flicker if this share of their stays are this few rows.
_FLICKER, _BLINK = 0.25, 10.0
# Brief modes are believed if they last this long on average, over at least so many stays,
# and recur within each trial.
_SHORTEST, _JUDGED_STAYS = 8, 40
_STAGES = 4


class Assignment(NamedTuple):
    probability: Floats
    """(row, mode)."""
    bound: float
    """ln Σ over paths of their weight, less the divergence of the chain's own parameters."""
    chain: "Chain"
    """The chain, updated on this assignment."""


class Chain(Protocol):
    def assign(self, log_likelihood: Floats, starts: Ints) -> Assignment:
        """q(modes) from (row, mode) log likelihoods; a new stretch begins at each of `starts`."""


def _dirichlet(counts: Floats, prior: Floats) -> tuple[Floats, float]:
    """E[ln p] under Dirichlet(prior + counts) on the last axis, and its KL from the prior."""
    posterior = prior + counts
    expected = digamma(posterior) - digamma(posterior.sum(axis=-1, keepdims=True))
    divergence = (
        (gammaln(posterior.sum(axis=-1)) - gammaln(prior.sum(axis=-1))).sum()
        - (gammaln(posterior) - gammaln(prior)).sum()
        + (counts * expected).sum()
    )
    return expected, float(divergence)


@dataclass(frozen=True, eq=False)
class Independent:
    """s_t ~ Categorical(α), α ~ Dirichlet(1 / K): the published model."""

    counts: Floats

    def assign(self, log_likelihood: Floats, starts: Ints) -> Assignment:
        prior = np.full(len(self.counts), 1 / len(self.counts))
        log_share, divergence = _dirichlet(self.counts, prior)
        joint = log_likelihood + log_share
        total = logsumexp(joint, axis=1, keepdims=True)
        probability = np.exp(joint - total)
        bound = float(total.sum()) - divergence
        return Assignment(probability, bound, Independent(probability.sum(axis=0)))


@dataclass(frozen=True, eq=False)
class Sticky:
    """A Markov chain with Dirichlet rows that favour staying. Each stretch starts in any mode."""

    transitions: Floats
    """(from, to): expected counts."""
    entropy: float = 0.0
    """Of the paths, in the assignment that gave those counts."""

    @classmethod
    def following(cls, probability: Floats) -> Self:
        return cls(probability[:-1].T @ probability[1:])

    def assign(self, log_likelihood: Floats, starts: Ints) -> Assignment:
        staying = np.eye(len(self.transitions), dtype=bool)
        prior = np.where(staying, STAYS, LEAVES / max(len(staying) - 1, 1))
        log_transition, divergence = _dirichlet(self.transitions, prior)
        probability, counts, total = forward_backward(log_likelihood, log_transition, starts)
        expected = np.vdot(probability, log_likelihood) + np.vdot(counts, log_transition)
        entropy = float(total - expected + len(starts) * np.log(len(counts)))
        return Assignment(probability, total - divergence, Sticky(counts, entropy))


def lasting_probability(log_likelihood: Floats, stay: Floats, starts: Ints) -> Floats:
    """(row, mode), where a stay passes through a few stages, and lasts `stay` rows on average.

    Its length is then negative binomial. Unlike a Markov chain's, it is seldom brief.
    """
    size, onward = len(stay), np.minimum(_STAGES / stay, 0.5).repeat(_STAGES)
    moves = np.eye(size * _STAGES, k=1)
    moves[_STAGES - 1 :: _STAGES, ::_STAGES] = (1 - np.eye(size)) / max(size - 1, 1)
    chain = np.log(moves * onward[:, None] + np.diag(1 - onward) + 1e-100)
    by_stage = forward_backward(log_likelihood.repeat(_STAGES, axis=1), chain, starts)[0]
    return np.asarray(by_stage.reshape(-1, size, _STAGES).sum(axis=2))


def flickers(probability: Floats, starts: Ints) -> bool:
    """Brief stays are far commoner than the modes' own durations allow, or no mode lasts.

    Modes that are truly brief have durations like a Markov chain's.
    """
    labels = probability.argmax(axis=1)
    opens = np.concatenate([[False], labels[1:] != labels[:-1], [True]])
    opens[starts] = False
    switches = np.flatnonzero(opens[:-1])
    opens[starts] = True
    ends = np.flatnonzero(opens)
    lengths, count = ends[np.searchsorted(ends, switches) + 1] - switches, len(switches) + 4
    modes = labels[switches]
    stay = np.bincount(labels)[modes] / np.bincount(modes)[modes]
    if np.sum(lengths < _BLINK) <= _FLICKER * count and np.sum(stay < 2 * _BLINK) < 3:
        return False
    blinks, expected = np.sum(lengths <= 2), np.sum(1 - (1 - 1 / stay) ** 2)
    # Of a Markov chain's stays, 22% end within a quarter of the mean.
    early = np.sum(lengths < stay / 4) > 0.33 * count
    return bool(
        early
        or count < _JUDGED_STAYS + 3 * len(starts)
        or stay.min() < _SHORTEST
        or blinks > 1.5 * expected + 1
    )


@dataclass(frozen=True, eq=False)
class Given:
    """Modes that are known, or held fixed."""

    probability: Floats

    def assign(self, log_likelihood: Floats, starts: Ints) -> Assignment:
        return Assignment(self.probability, float(np.vdot(self.probability, log_likelihood)), self)


def appearance_order(probability: Floats) -> Ints:
    """The modes in the order in which each is first the likeliest; those that never are, last."""
    labels = probability.argmax(axis=1)
    first = np.full(probability.shape[1], len(labels))
    present, first_rows = np.unique(labels, return_index=True)
    first[present] = first_rows
    return np.argsort(first, kind="stable")


def forward_backward(
    log_likelihood: Floats, log_transition: Floats, starts: Ints
) -> tuple[Floats, Floats, float]:
    """The marginals (row, mode), expected transitions (from, to) and log total weight of paths.

    A path's weight is Π likelihood[t, s_t] transition[s_{t-1}, s_t], with 1 / K in place of the
    transition on the rows in `starts`.
    """
    peak = log_likelihood.T.copy().max(axis=0)
    likelihood = np.exp(np.maximum(log_likelihood - peak[:, None], -300.0))
    fresh = np.zeros(len(likelihood), dtype=np.int64)
    fresh[starts] = 1
    transition = np.exp(np.maximum(log_transition, -300.0))
    probability, counts, scales = (
        np.empty_like(likelihood),
        np.zeros_like(transition),
        np.empty(len(likelihood)),
    )
    _passes(likelihood, transition, fresh, probability, counts, scales)
    return probability, counts, float(peak.sum() + np.log(scales).sum())


@kernel
def _passes(
    likelihood: Floats,
    transition: Floats,
    fresh: Ints,
    probability: Floats,
    counts: Floats,
    scales: Floats,
) -> None:
    length, n_modes = likelihood.shape
    predicted = np.empty((length, n_modes))
    for t in range(length):
        total = 0.0
        for j in range(n_modes):
            reach = 1.0 / n_modes
            if not fresh[t]:
                reach = 0.0
                for i in range(n_modes):
                    reach += probability[t - 1, i] * transition[i, j]
            predicted[t, j] = reach
            probability[t, j] = reach * likelihood[t, j]
            total += probability[t, j]
        scales[t] = total
        for j in range(n_modes):
            probability[t, j] /= total
    for t in range(length - 1, 0, -1):
        if fresh[t]:
            continue
        for i in range(n_modes):
            smoothed = 0.0
            for j in range(n_modes):
                pair = (
                    probability[t - 1, i] * transition[i, j] / predicted[t, j] * probability[t, j]
                )
                counts[i, j] += pair
                smoothed += pair
            probability[t - 1, i] = smoothed
