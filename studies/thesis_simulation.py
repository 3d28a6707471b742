"""Repeat the simulations of chapters 3 and 4 of Prabhakaran, "Multi-Model Variational Bayesian
Approaches for Causality Analysis".

    python studies/thesis_simulation.py [--cases 15] [--seed 0] [--out out/thesis]

Prints four tables, and writes them with a figure. docs/study-thesis.md reads the results.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import rootward as rw
from rootward.runtime.arrays import Floats
from rootward.runtime.progress import announce
from rootward.simulate.switching import Switching, blocks

ZEROS = {"sparse": (0.4, 0.9), "dense": (0.1, 0.4)}
DRAWS = 4000
METHODS = ("mixture_granger", "discover")
CITED: dict[str, dict[str, Any]] = {
    "least squares": {},
    "Gaussian kernel": {"kernel": "rbf"},
    "polynomial kernel": {"kernel": "polynomial"},
    "L1 norm": {"norm": 1},
    "drifting": {"adaptive": True},
}


@dataclass(frozen=True)
class Setting:
    modes: int = 3
    dimension: int = 3
    variance: float = 1.0
    sparsity: str = "sparse"
    outliers: float = 0.0
    outliers_in: str = "rows"
    noise: str = "gaussian"
    prior_rate: float = 1e-8
    prior_shape: float | str = 1.0


CHAPTERS = {3: Setting(), 4: Setting(outliers=0.2, noise="student")}
SWEEPS: dict[str, tuple[Any, ...]] = {
    "modes": (2, 3, 4, 5),
    "dimension": (2, 3, 4, 5, 6),
    "variance": (0.1, 0.5, 1.0),
    "sparsity": tuple(ZEROS),
    "prior_rate": (1e-8, 1e-4, 1e-3, 1e-2),
    "prior_shape": (1e-8, 1.0, "tune"),
    "outliers": (0.05, 0.1, 0.15, 0.2),
    "outliers_in": ("rows", "cells", "shocks"),
}
LABELS = {"prior_rate": "b*", "prior_shape": "a*", "outliers_in": "outliers in"}
PUBLISHED = {(3, "sparse"): 93.3, (3, "dense"): 66.7, (4, "sparse"): 86.7, (4, "dense"): 53.3}

EXAMPLE = np.zeros((3, 3, 3))
EXAMPLE[:, 1, 1], EXAMPLE[:, 2, 0] = (0.3, 0.9, -0.9), (-0.9, 0.9, 0.9)


@cache
def stable_coefs(modes: int, size: int, sparsity: str, seed: int) -> Floats:
    """(mode, target, source): one pattern of zeros, redrawn until it has stable gains."""
    rng, shape = np.random.default_rng([seed, 3]), (DRAWS, size, size)
    while True:
        count = max(1, round((1 - rng.uniform(*ZEROS[sparsity])) * size**2))
        pattern = (rng.permutation(size**2) < count).reshape(size, size)
        draws = pattern * rng.uniform(1, 1.9, shape) * rng.choice([-1, 1], shape)
        stable = draws[np.abs(np.linalg.eigvals(draws)).max(axis=1) < 0.99]
        if len(stable) >= modes:
            return stable[:modes]


def with_shocks(truth: Switching, share: float, seed: int) -> Switching:
    """Outliers that enter the process and travel along its links, as Student noise assumes."""
    spiked = truth.with_spikes(share, whole_rows=True, seed=seed)
    response = (spiked.data - truth.data).to_numpy(copy=True)
    for row in range(1, len(response)):
        response[row] += truth.coefs[truth.modes[row], 0] @ response[row - 1]
    return replace(truth, data=truth.data + response)


def simulate(setting: Setting, seed: int) -> Switching:
    coefs = stable_coefs(setting.modes, setting.dimension, setting.sparsity, seed)
    truth = blocks(coefs, variance=setting.variance, seed=seed)
    if setting.outliers_in == "shocks":
        return with_shocks(truth, setting.outliers, seed)
    return truth.with_spikes(setting.outliers, whole_rows=setting.outliers_in == "rows", seed=seed)


def score(truth: Switching, setting: Setting, method: str) -> dict[str, float]:
    if method == "discover":
        result = rw.discover(truth.data)
    elif method in CITED:
        result = rw.granger(truth.data, **CITED[method])
    else:
        options = ("modes", "noise", "prior_rate", "prior_shape")
        result = rw.mixture_granger(truth.data, **{key: getattr(setting, key) for key in options})
    called = result.matrix("significant").to_numpy()
    if method == "drifting":
        called = result.over_time("significant").any("time").to_numpy()
    return {
        "exact": 100.0 * np.array_equal(called, truth.graph),
        "false": (called & ~truth.graph).sum(),
        "missed": (truth.graph & ~called).sum(),
        "links": truth.graph.sum(),
        "zeros": (truth.coefs == 0).mean(),
    }


@cache
def trial(setting: Setting, method: str, seed: int) -> dict[str, float]:
    """Cached, as every sweep passes through its chapter's base setting."""
    return score(simulate(setting, seed), setting, method)


def sweep(factors: list[str], seeds: range) -> Iterator[dict[str, Any]]:
    for (chapter, base), factor in product(CHAPTERS.items(), factors):
        if factor.startswith("outliers") and not base.outliers:
            continue
        announce(f"Chapter {chapter}: {factor}")
        for value, method, seed in product(SWEEPS[factor], METHODS, seeds):
            # discover has no a* or b*.
            ignored = method == "discover" and factor.startswith("prior")
            setting = base if ignored else replace(base, **{factor: value})
            where = {"chapter": chapter, "factor": factor, "value": str(value), "method": method}
            yield where | trial(setting, method, seed)


def example_table(seeds: range) -> pd.DataFrame:
    """The three modes printed in section 3.5."""
    fits = {
        "gaussian": (Setting(), "mixture_granger"),
        "student": (Setting(noise="student"), "mixture_granger"),
        "discover": (Setting(), "discover"),
    }
    runs = pd.DataFrame(
        {"fit": name, **score(blocks(EXAMPLE, seed=seed), *how)}
        for (name, how), seed in product(fits.items(), seeds)
    )
    return runs.groupby("fit", sort=False)[["exact", "false", "missed"]].mean()


def published_table(shapes: tuple[float | str, ...], seeds: range) -> pd.DataFrame:
    """Tables 3.3 and 4.3, with `mixture_granger` at each a*."""

    def exact(setting: Setting, method: str) -> float:
        return float(np.mean([trial(setting, method, seed)["exact"] for seed in seeds]))

    rows = []
    for (chapter, sparsity), published in PUBLISHED.items():
        base = replace(CHAPTERS[chapter], sparsity=sparsity)
        row = {"chapter": chapter, "sparsity": sparsity, "published": published}
        for shape in shapes:
            row[f"a* = {shape}"] = exact(replace(base, prior_shape=shape), "mixture_granger")
        rows.append(row | {"discover": exact(base, "discover")})
    return pd.DataFrame(rows).set_index(["chapter", "sparsity"])


def cited_table(seeds: range) -> pd.DataFrame:
    """The methods that the thesis cites, beside `discover`."""
    runs = pd.DataFrame(
        {"chapter": chapter, "method": method}
        | trial(replace(CHAPTERS[chapter], sparsity=sparsity), method, seed)
        for (chapter, sparsity), method, seed in product(PUBLISHED, [*CITED, "discover"], seeds)
    )
    return runs.groupby(["chapter", "method"], sort=False)[["exact", "false", "missed"]].mean()


def draw_sweeps(accuracy: pd.DataFrame, path: Path) -> None:
    factors = accuracy.index.unique("factor")
    figure = Figure(figsize=(10, 5), layout="constrained")
    for axes, factor in zip(figure.subplots(2, 4, sharey=True).flat, factors, strict=False):
        curves = accuracy["exact"].xs(factor, level="factor")
        for (chapter, method), curve in curves.groupby(["chapter", "method"], sort=False):
            style = f"C{METHODS.index(method)}" + ("o-" if chapter == 3 else "s--")
            values = curve.index.get_level_values("value")
            axes.plot(values, curve.to_numpy(), style, ms=4, label=f"{method}, chapter {chapter}")
        if factor == "sparsity":
            values = [sparsity for _, sparsity in PUBLISHED]
            axes.plot(values, list(PUBLISHED.values()), "k*", label="published")
            figure.legend(
                *axes.get_legend_handles_labels(),
                loc="outside upper center",
                ncols=5,
                frameon=False,
                fontsize=9,
            )
        axes.set(xlabel=LABELS.get(factor, factor), ylim=(-5, 105))
    figure.supylabel("graphs recovered exactly (%)", fontsize=10)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--cases", type=int, default=15, help="graphs for each setting")
    parser.add_argument("--repeats", type=int, default=20, help="of the example of section 3.5")
    parser.add_argument("--skip", nargs="+", default=[], choices=sorted({*SWEEPS} - {"sparsity"}))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("out/thesis"))
    args = parser.parse_args()

    factors = [factor for factor in SWEEPS if factor not in args.skip]
    shapes = SWEEPS["prior_shape"] if "prior_shape" in factors else (Setting.prior_shape,)
    seeds = range(args.seed, args.seed + args.cases)
    runs = pd.DataFrame(sweep(factors, seeds))
    accuracy = runs.groupby(["chapter", "factor", "value", "method"], sort=False).mean()
    tables = {
        "accuracy": accuracy,
        "published": published_table(shapes, seeds),
        "cited": cited_table(seeds),
        "example": example_table(range(args.seed, args.seed + args.repeats)),
    }
    args.out.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        table.round(2).to_csv(args.out / f"{name}.csv")
        print(table.round(2).to_string(), end="\n\n")
    draw_sweeps(accuracy, args.out / "thesis-accuracy.png")


if __name__ == "__main__":
    main()
