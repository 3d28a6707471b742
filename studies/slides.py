"""Repeat the experiment of Songsiri and Plub-in, "Estimation of Granger causality of state-space
models using clustering with Gaussian mixture model".

    python studies/slides.py [--trials 20000] [--models 3] [--seed 0] [--out out/slides]

Prints two tables, and writes them with two figures. docs/study-slides.md reads the results.
"""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import norm

import rootward as rw
from rootward.published.clustering import Candidates, link_probability, t_test
from rootward.results.trials import TrialsResult
from rootward.runtime.arrays import Bools, Floats
from rootward.runtime.progress import announce
from rootward.simulate.arma import Arma, arma

CHANNELS, SAMPLES, FOLDS = 5, 1000, 10
PAIRS = ~np.eye(CHANNELS, dtype=bool)
STRENGTHS = ("weak", "strong")
SIZES = (2000, 10_000)
RULES = {"bic": "BIC", "rbic": "rBIC", "silhouette": "silhouette"}
PUBLISHED_COMPONENTS = {
    ("weak", 2000): ("6-9", "4-7", "2"),
    ("weak", 10_000): ("7-10", "4-7", "2"),
    ("strong", 2000): ("6-8", "3-5", "2-6"),
    ("strong", 10_000): ("6-10", "3-6", "2-7"),
}
ERRORS = ["false positives", "false negatives", "accuracy"]


def errors(called: Bools, links: Bools) -> dict[str, float]:
    """In percent, for verdicts (..., pair)."""
    shares = called[..., ~links].mean(), 1 - called[..., links].mean(), (called == links).mean()
    return {name: 100 * float(share) for name, share in zip(ERRORS, shares, strict=True)}


def cross_validate(result: TrialsResult, links: Bools, seed: int) -> Iterator[dict[str, Any]]:
    """One row for each fold, size, rule for the number of components, and rule for the null."""
    means, rng = result.group_strength.to_numpy()[:, PAIRS], np.random.default_rng(seed)
    anchors = {"lowest": None, "anchored": result.settings["unlinked"]}
    for test, size in product(np.array_split(np.arange(len(means)), FOLDS), SIZES):
        train = np.delete(np.arange(len(means)), test)
        candidates = Candidates.fit(rng.permutation(means[train].ravel())[:size], seed)
        for (rule, label), (null, anchor) in product(RULES.items(), anchors.items()):
            components = candidates.components(rule, anchor)
            found = errors(link_probability(components, means[test]) > 0.5, links)
            yield {"N0": size, "rule": label, "null": null, "count": len(components), **found}
        baseline = errors(t_test(means[test]) <= 0.05, links)
        yield {"N0": size, "rule": "t-test", "null": "-", **baseline}


def calibrated(truth: Arma, seed: int) -> Iterator[dict[str, Any]]:
    """The default method, on as many trials as go into one of the mixture's values."""
    for trials in np.split(truth.trials(20 * FOLDS, SAMPLES, seed=seed), FOLDS):
        called = rw.state_space_granger(trials).matrix("significant").to_numpy()
        found = errors(called[PAIRS], truth.graph[PAIRS])
        yield from ({"N0": size, "rule": "calibrated", "null": "-", **found} for size in SIZES)


def component_table(runs: pd.DataFrame) -> pd.DataFrame:
    counts = runs.query("null == 'lowest'").groupby(["links", "N0", "rule"], sort=False)["count"]
    table = counts.agg(
        ours=lambda each: "-".join(f"{n:.0f}" for n in np.unique([min(each), max(each)]))
    )
    labels = list(RULES.values())
    published = [
        PUBLISHED_COMPONENTS[links, n0][labels.index(rule)] for links, n0, rule in table.index
    ]
    return table.assign(published=published)


def draw_mixtures(examples: dict[str, tuple[TrialsResult, Bools]], path: Path) -> None:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for axes, (strength, (result, links)) in zip(
        figure.subplots(1, 2), examples.items(), strict=True
    ):
        assert result.components is not None
        means: Floats = result.group_strength.to_numpy()[:, PAIRS]
        edges = np.geomspace(means.min(), means.max(), 90)
        parts = [means[:, ~links].ravel(), means[:, links].ravel()]
        axes.hist(parts, edges, stacked=True, color=["0.75", "C1"], label=["no link", "link"])
        for each in result.components.itertuples():
            expected = means.size * each.weight * np.diff(norm.cdf(edges, each.mean, each.sd))
            axes.plot(np.sqrt(edges[1:] * edges[:-1]), expected, "k--" if each.null else "k", lw=1)
        axes.set(xscale="log", xlabel="mean F of 20 trials (nats)", ylabel="values")
        axes.set_title(f"{strength} links: rBIC's components, null ones dashed", fontsize=10)
        axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def draw_errors(table: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    largest = table.xs(SIZES[-1], level="N0").unstack("links", sort=False)
    largest.index = [rule if null == "-" else f"{rule}, {null}" for rule, null in largest.index]
    for axes, error in zip(figure.subplots(1, 3, sharey=True), ERRORS, strict=True):
        largest[error][::-1].plot.barh(ax=axes, legend=error == ERRORS[1], xlabel=f"{error} (%)")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--trials", type=int, default=20_000, help="for each model; at least 400")
    parser.add_argument("--models", type=int, default=3, help="of each strength")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("out/slides"))
    args = parser.parse_args()

    rows = []
    examples: dict[str, tuple[TrialsResult, Bools]] = {}
    for strength, seed in product(STRENGTHS, range(args.seed, args.seed + args.models)):
        announce(f"Model {seed}, {strength} links: {args.trials:,} trials")
        truth = arma(CHANNELS, strength, seed=seed)
        result = rw.state_space_granger(
            truth.stream(args.trials, SAMPLES, seed=seed), selection="rbic"
        )
        assert isinstance(result, TrialsResult)
        examples.setdefault(strength, (result, truth.graph[PAIRS]))
        found = [*cross_validate(result, truth.graph[PAIRS], seed), *calibrated(truth, seed)]
        rows += [{"links": strength, **row} for row in found]

    runs = pd.DataFrame(rows).sort_values(["links", "N0"], ascending=[False, True], kind="stable")
    means = runs.groupby(["links", "N0", "rule", "null"], sort=False)[ERRORS].mean().round(1)
    args.out.mkdir(parents=True, exist_ok=True)
    for name, table in {"components": component_table(runs), "errors": means}.items():
        table.to_csv(args.out / f"{name}.csv")
        print(table.to_string(), end="\n\n")
    draw_mixtures(examples, args.out / "slides-mixtures.png")
    draw_errors(means, args.out / "slides-errors.png")


if __name__ == "__main__":
    main()
