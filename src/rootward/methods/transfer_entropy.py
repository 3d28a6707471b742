"""Transfer entropy: directed links that need not be linear."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from rootward.data.lags import lag_set, on_grid, reported
from rootward.entropy.estimators import Kraskov
from rootward.entropy.links import MOST_LAGS, Transfer
from rootward.entropy.measuring import Measurement
from rootward.io.intake import Data, Tags, as_record
from rootward.results.finding import provenance
from rootward.results.graph import Result, link_table
from rootward.runtime.errors import check_flags
from rootward.runtime.parallel import single_threaded_blas
from rootward.sources.any_fit import with_guard
from rootward.sources.guard import Mixed, check_mixed

LONGEST_AUTOMATIC_LAG = 8


@single_threaded_blas()
def transfer_entropy(
    data: Data,
    *,
    lags: Literal["auto"] | int | Iterable[int] = "auto",
    conditional: bool = True,
    estimator: Literal["kraskov", "gaussian"] = "kraskov",
    k: int = 4,
    surrogates: int = 200,
    fdr: float = 0.05,
    mixed: Mixed = "auto",
    tags: Tags = None,
    rate: float | None = None,
    seed: int = 0,
    n_jobs: int = -1,
) -> Result:
    """What each variable's past tells of another's next value, beyond what its own past does.

    Args:
        data: A path, Record, frame, array or list of trials.
        lags: "auto" chooses among lags 1 to 8 for each link. A number or a list gives the history.
            Kraskov's estimator takes up to three lags whole, and chooses among more.
        conditional: Also allow for the target's other causes, chosen greedily, so that a chain
            a -> b -> c shows no a -> c.
        estimator: "kraskov" counts nearest neighbours and sees links of any shape. "gaussian" sees
            linear ones, and gives half the Granger value.
        k: Neighbours for Kraskov's estimator. More give less noise and more bias.
        surrogates: The most to draw for one link. 0 gives the values without a verdict.
        fdr: The share of false links to accept among those marked significant.
        mixed: Guard against volume conduction. "auto" does so for EEG, MEG and their like.
        tags: A tag sheet, as in `read`.
        rate: Rows a second, where the data has no time stamps.
        seed: For the surrogates and the breaking of ties.
        n_jobs: Threads; -1 for all cores.

    Returns:
        A result whose `links` have source, target, strength (nats), delay, p, q, significant, rows
        (used) and, if conditional, given (the variables allowed for).
    """
    check_flags(conditional=conditional)
    check_mixed(mixed)
    automatic = isinstance(lags, str) and lags == "auto"
    asked = () if automatic else lag_set(lags, least=1)  # type: ignore[arg-type]
    measurement = Measurement.of(
        as_record(data, rate=rate, tags=tags),
        estimator=estimator,
        k=k,
        surrogates=surrogates,
        fdr=fdr,
        seed=seed,
    )
    # Short trials keep most of their rows.
    longest = int(np.clip(measurement.signals.depth.mean() // 4, 1, LONGEST_AUTOMATIC_LAG))
    step = measurement.panel.step
    history = on_grid(asked, step) if asked else tuple(range(1, longest + 1))
    choose = automatic or (isinstance(measurement.estimator, Kraskov) and len(history) > MOST_LAGS)

    into = Transfer(
        measurement.signals, measurement.estimator, measurement.test, history, choose, conditional
    )
    links = measurement.run(
        into, "Transfer entropy", len(history) * (4 if conditional else 1.5), n_jobs
    )
    names = measurement.panel.names
    given = [[", ".join(str(names[each]) for each in link.given) for link in row] for row in links]
    columns, _, told = with_guard(measurement.panel, mixed, fdr, measurement.columns(links))
    if conditional:
        columns["given"] = np.array(given, dtype=object)
    return Result(
        method="transfer_entropy",
        links=link_table(measurement.panel, **columns),
        lags=reported(history, step),
        settings={
            "lags": list(asked) or "auto",
            "conditional": conditional,
            **measurement.settings,
        },
        **provenance(measurement.panel, *measurement.notes(links), *told),
    )
