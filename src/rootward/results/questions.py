"""What drives a tag, and what moving one would do, from the equations of a result."""

from numbers import Real

import numpy as np
import pandas as pd

from rootward.data.record import Name, unknown_name
from rootward.linear.system import LinearSystem
from rootward.links.systems import solved_for_present
from rootward.links.verdict import INTERVAL
from rootward.runtime.errors import DataError
from rootward.structure.dynamics import Dynamics

_SMALLEST_SHARE = 0.001


def position(dynamics: Dynamics, variables: tuple[Name, ...], name: Name, option: str) -> int:
    if not isinstance(name, str | int | np.integer) or name not in variables:
        raise unknown_name(option, name, variables, "a variable")
    if name not in dynamics.names:
        raise DataError(f"{name!r} was set aside, as the notes say. Ask about another {option}.")
    at = dynamics.names.index(name)
    if option == "target" and not dynamics.explained[at]:
        raise DataError(
            f"{name!r} changes only now and then, and has no equation. See `links` for what "
            "switches it, or ask about a measured target."
        )
    return at


def driver_table(dynamics: Dynamics, target: int, interval: float | None) -> pd.DataFrame:
    tags, causes = dynamics.variance_by_origin(target)
    delays = dynamics.delays(target, upstream=True) * dynamics.step
    rows = [
        (name, "tag", tags[at], delays[at])
        for at, name in enumerate(dynamics.names)
        if at != target
    ]
    rows += [(f"hidden cause {at}", "hidden", it, np.nan) for at, it in enumerate(causes)]
    rows += [
        ("sensor noise", "sensor", dynamics.sensor[target], np.nan),
        ("unexplained", "unexplained", tags[target], np.nan),
    ]
    table = pd.DataFrame(rows, columns=["origin", "kind", "share", "delay"])
    table["share"] *= dynamics.within[target] / table["share"].sum()
    table.loc[len(table)] = (
        "modes, trends and cycles",
        "slow",
        1 - dynamics.within[target],
        np.nan,
    )
    slight = (table["share"] < _SMALLEST_SHARE) & (table["kind"] != "unexplained")
    table.loc[table["kind"] == "unexplained", "share"] += table["share"][slight].sum()
    table = table[~slight].sort_values("share", ascending=False, ignore_index=True)
    if interval is not None:
        table["delay_time"] = pd.to_timedelta(table["delay"] * interval, "s")
    return table


def effect_table(
    dynamics: Dynamics,
    source: int,
    target: int,
    change: float,
    direct: pd.Series | None,
    where: str,
) -> pd.DataFrame:
    """`direct` is the row of `links` for the pair, which bounds an effect that was not found."""
    from rootward.structure.steps import Held

    moved, felt = dynamics.names[source], dynamics.names[target]
    if isinstance(change, bool) or not isinstance(change, Real) or not np.isfinite(change):
        raise DataError(f"change is {change!r}. Give a number, in the units of {moved!r}.")
    if source == target:
        raise DataError(f"{moved!r} is both source and target. Give two different tags.")
    if not dynamics.moved[source]:
        raise DataError(
            f"{moved!r} never moved by itself{where}, so the record cannot tell what moving it "
            "would do. Use a record in which it was stepped, or its loop was in manual."
        )
    units, doubt = dynamics.scale[target] / dynamics.scale[source], None
    dead_time = dynamics.delays(source, upstream=False)[target] * dynamics.step
    if np.isinf(dead_time):
        error = 0.0 if direct is None else (direct["gain_high"] - direct["gain_low"]) / 2 / INTERVAL
        doubt = 1, abs(error / units)
        if np.isnan(error):
            raise DataError(f"{moved!r} moved too little{where} to tell what it does to {felt!r}.")
    if (courses := Held.of(dynamics, source, target, doubt).responses()) is None:
        raise DataError(
            f"With {moved!r} held, the fit{where} does not settle: {felt!r} or a tag on the way "
            "drifts or integrates, as a level does. Try another mode, or a longer record."
        )
    courses *= float(change) * units
    low, high = np.quantile(courses[1:], [0.025, 0.975], axis=0)
    delays = pd.Index(np.arange(len(low)) * dynamics.step, name="delay")
    table = pd.DataFrame({"response": courses[0], "low": low, "high": high}, delays)
    table.attrs = {
        "source": moved,
        "target": felt,
        "change": float(change),
        "dead_time": None if doubt else int(dead_time),
    }
    return table


def as_system(
    dynamics: Dynamics, variables: tuple[Name, ...], interval: float | None
) -> LinearSystem:
    """In the user's units and column order. Its errors are tied only by links within the row."""
    names = [it for it in variables if it in dynamics.names]
    place = np.array([names.index(it) for it in dynamics.names])
    (target, source, lag), scale = dynamics.terms, dynamics.scale
    size, scale = len(names), scale[np.argsort(place)]
    coefs, noise = np.zeros((lag.max() + 1, size, size)), np.zeros((size, size))
    np.add.at(coefs, (lag, place[target], place[source]), dynamics.coefs)
    noise[place, place] = dynamics.noise.sum(axis=1)
    var = solved_for_present(coefs, noise)
    rate = (
        None if interval is None and dynamics.step == 1 else 1 / (dynamics.step * (interval or 1))
    )
    return LinearSystem.from_var(
        var.coefs * (scale[:, None] / scale),
        var.cov * np.outer(scale, scale),
        names=names,
        rate=rate,
    )
