"""The options, under their Python names. One that is not given is None, and is not passed on."""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

Function = TypeVar("Function", bound=Callable[..., Any])
Table = dict[str, Any]

SEVERAL = {"forbid": 2, "exclude_rows": 2, "band": 3}
"""Options that take so many values, any number of times."""


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _option(kind: Any, metavar: str | None, words: str, *names: str, **more: Any) -> Any:
    return Annotated[kind | None, typer.Option(*names, metavar=metavar, help=words, **more)]


def _loose(metavar: str, words: str) -> Any:
    """A number, several with commas between, or a word such as auto. The estimator checks it."""
    return _option(str, metavar, words, parser=_number_or_word)


def _pairs(metavar: str, words: str) -> Any:
    return _option(list[str], metavar, f"{words} Repeatable.", parser=lambda pair: pair)


def _number_or_word(text: str) -> Any:
    if re.fullmatch(r"\d+(,\d*)+", text):
        return [int(each) for each in text.split(",") if each]
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text


def _rate(text: str) -> float:
    rows, _, seconds = text.partition("/")
    return float(rows) / (float(seconds or 1) or float("nan"))


def _workers(text: str) -> int:
    if not int(text):
        raise typer.BadParameter("Use 1 or more, or -1 for every core.")
    return int(text)


READER: Table = {
    "time": _option(list[str], "COLUMN", "The time column. Give it twice for a date and a time."),
    "no_time": _option(bool, None, "Take the rows as they come.", "--no-time"),
    "trial": _option(list[str], "COLUMN", "The column that labels trials. Repeatable."),
    "no_trial": _option(bool, None, "Read each file as one recording.", "--no-trial"),
    "tag": _option(list[str], "COLUMN", "In a long table, what names the variable. Repeatable."),
    "value": _option(str, "COLUMN", "In a long table, the column of readings."),
    "header": _option(int, "LINE", "The line of the names, counted from 1."),
    "no_header": _option(bool, None, "The table has no names.", "--no-header"),
    "tags": _option(Path, "FILE", "A tag sheet: description, unit, role, loop, area, upstream."),
    "columns": _option(list[str], "NAME", "Keep this variable; * and ? are wild. Repeatable."),
    "rate": _option(
        float, "HZ", "Rows a second, such as 256 or 1/60, without times.", parser=_rate
    ),
    "resample": _loose("PERIOD", "Average over a duration such as 5min, or a number of rows."),
    "sheet": _option(str, "NAME", "The sheet of a workbook."),
    "dayfirst": _option(bool, None, "How to read 01/02/2024.", "--dayfirst/--monthfirst"),
    "decimal": _option(str, "MARK", "The decimal mark, . or ,"),
    "encoding": _option(str, "NAME", "The text encoding, if names look garbled."),
}

ESTIMATOR: Table = {
    "lags": _loose("LAGS", "auto, an order such as 3, or a set such as 1,2,60."),
    "fdr": _option(float, "SHARE", "The share of false links to tolerate. By default 0.05."),
    "modes": _loose("N", "switching, mixture: auto, or the most modes to look for."),
    "target": _option(list[str], "TAG", "switching: only what lies upstream of it. Repeatable."),
    "exogenous": _option(list[str], "TAG", "switching: nothing drives this tag. Repeatable."),
    "forbid": _pairs("SOURCE TARGET", "switching: this link does not exist."),
    "exclude_rows": _pairs("START STOP", "switching: leave out these rows or times."),
    "window": _option(int, "ROWS", "var, pairwise: also fit in sliding windows."),
    "step": _option(int, "ROWS", "var, pairwise: the distance between windows."),
    "partial": _option(bool, None, "var: allow for hidden common causes.", "--partial"),
    "adaptive": _option(bool, None, "var: let the coefficients drift.", "--adaptive"),
    "kernel": _option(str, "KIND", "var: rbf or polynomial, for links that are not linear."),
    "norm": _option(float, "P", "var: the power of the errors, up to 2. 1 suits heavy tails."),
    "forward": _option(Path, "FILE", "var, state-space: a lead field (-fwd.fif, .npy or CSV)."),
    "regions": _option(Path, "FILE", "var, state-space: JSON of each region's members."),
    "components": _option(int, "N", "var, state-space: the most components for a region."),
    "mixed": _option(bool, None, "Guard against volume conduction.", "--mixed/--no-mixed"),
    "drift": _option(bool, None, "var, pairwise: allow for trends.", "--drift/--no-drift"),
    "remove_evoked": _option(
        bool, None, "var, pairwise, state-space: subtract the mean trial.", "--remove-evoked"
    ),
    "noise": _option(str, "KIND", "mixture: student or gaussian."),
    "threshold": _option(float, "X", "mixture: the least relevance of a link."),
    "prior_shape": _loose("X", "mixture: a*, or tune."),
    "prior_rate": _option(float, "X", "mixture: b*."),
    "order": _loose("N", "state-space: the number of states, or auto."),
    "horizon": _loose("ROWS", "state-space: the past that defines the state, or auto."),
    "selection": _option(str, "RULE", "state-space: calibrated, rbic, bic, silhouette or t-test."),
    "null": _option(str, "RULE", "state-space: anchored or lowest."),
    "group_size": _option(int, "TRIALS", "state-space: the trials in each group."),
    "conditional": _option(
        bool, None, "transfer-entropy: allow for other causes.", "--conditional/--no-conditional"
    ),
    "estimator": _option(str, "KIND", "Entropy methods: kraskov or gaussian."),
    "k": _option(int, "N", "Entropy methods: the number of neighbours.", "--k"),
    "surrogates": _option(int, "N", "Entropy methods: the most surrogates; 0 for no test."),
    "seed": _option(int, "N", "For random steps. By default 0.", min=0),
}

BASELINE: Table = {
    "lags": ESTIMATOR["lags"],
    "exogenous": _option(list[str], "TAG", "Nothing drives this tag. Repeatable."),
    "forbid": _pairs("SOURCE TARGET", "This link does not exist."),
    "exclude_rows": _pairs("START STOP", "Leave out these rows or times."),
    "seed": ESTIMATOR["seed"],
}

DIAGNOSIS: Table = {
    "event": _option(tuple[str, str], "START STOP", "Row numbers or times. By default, found."),
    "baseline": _option(Path, "FILE", "Normal data, or a monitor. By default, earlier rows."),
    "baseline_rows": _option(tuple[str, str], "START STOP", "Normal rows or times of FILE."),
    "target": _option(str, "TAG", "The variable whose excursion is to be explained."),
    "oscillation": _option(bool, None, "Find where an oscillation starts.", "--oscillation"),
    **BASELINE,
}

LEARNING: Table = {
    "false_alarms": _loose(
        "RATE", "A share of the rows, or a rate such as 1/month. By default 0.01."
    ),
    **BASELINE,
}

EVENTS: Table = {
    "target": _option(str, "TAG", "Keep only the upsets that move this variable."),
    **BASELINE,
}

BANDS: Table = {"band": _pairs("NAME LOW HIGH", "Test this band too, and write bands.csv.")}

COMPARISON: Table = {
    "lags": _loose("LAGS", "An order such as 3, or a set such as 1,2,60."),
    "forward": _option(Path, "FILE", "A lead field (-fwd.fif, .npy or CSV)."),
    "regions": _option(Path, "FILE", "JSON of each region's channels or sources."),
    "components": _option(int, "N", "The most components for a region."),
    "mixed": _option(bool, None, "Guard against mixing.", "--mixed/--no-mixed"),
    "remove_evoked": _option(bool, None, "Subtract each label's mean trial.", "--remove-evoked"),
    "permutations": _option(int, "N", "Relabellings, without subjects. By default 499."),
    "fdr": ESTIMATOR["fdr"],
    "seed": ESTIMATOR["seed"],
}

JSON: Table = {"json": _option(bool, None, "Print JSON in place of words.", "--json")}

RUN: Table = {
    "out": _option(Path, "DIR", "Write report.html, the table as CSV and result.rootward here."),
    **JSON,
    "n_jobs": _option(int, "N", "Workers. By default, every core.", parser=_workers),
    "scheduler": _option(str, "ADDRESS", "Run on this Dask cluster (the dask extra)."),
}


def taking(*tables: Table) -> Callable[[Function], Function]:
    """Show Typer these options in place of the function's `**options`."""

    def extend(function: Function) -> Function:
        own = list(inspect.signature(function).parameters.values())[:-1]
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for table in tables
            for name, kind in table.items()
        ]
        function.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        return function

    return extend


def given(options: Table, table: Table) -> Table:
    """Those of `table` that the user gave."""
    return {name: options[name] for name in table if options[name] not in (None, [])}
