"""What drives a tag and what a step would do, in words."""

import pandas as pd

from rootward.data.record import Name
from rootward.results.switching import SwitchingResult
from rootward.text.quantities import number, span
from rootward.views.wording import named


def effect_in_words(result: SwitchingResult, effect: pd.DataFrame) -> str:
    source, target, dead_time = (effect.attrs[it] for it in ("source", "target", "dead_time"))

    def amount(value: float, name: Name) -> str:
        return f"{number(value)} {result.units.get(name, '')}".strip()

    settled, change = effect.iloc[-1], effect.attrs["change"]
    way, felt = "lower" if change < 0 else "higher", named(result, target)
    held = f"Holding {named(result, source)} {amount(abs(change), source)} {way}"
    interval = f"{number(settled['low'])} to {amount(settled['high'], target)}"
    if dead_time is None:
        return f"{held} shows no effect on {felt}. The record would allow {interval}."
    reached = effect.index[(effect["response"].abs() >= 0.63 * abs(settled["response"])).argmax()]
    start = f"after {span(result, dead_time)}" if dead_time else "within the same row"
    return (
        f"{held} moves {felt} by {amount(settled['response'], target)} (95%: {interval}). "
        f"It starts {start}, and is 63% of the way after {span(result, reached)}."
    )


def drivers_in_words(result: SwitchingResult, drivers: pd.DataFrame) -> list[str]:
    return [
        f"{it.share:6.1%}  {named(result, it.origin)}"
        + (f", {span(result, it.delay)} earlier" if it.delay > 0 else "")
        for it in drivers.itertuples()
    ]
