"""What drives each variable, and what a step in each major link's source would do."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rootward.data.record import Name
from rootward.results.switching import SwitchingResult
from rootward.runtime.errors import DataError
from rootward.runtime.parallel import parallel_map
from rootward.text.quantities import span
from rootward.views import charts
from rootward.views.answers import effect_in_words
from rootward.views.charts import Chart, Pair
from rootward.views.drawn_links import drawn_links, leading, modes_of
from rootward.views.report.packing import Json, Packer
from rootward.views.wording import named, printable

# Over the whole record, and as many again shared among the modes.
_MOST_EFFECTS, _MOST_TARGETS, _MOST_ORIGINS = 20, 32, 6


def gather(result: SwitchingResult, pairs: dict[Pair, int], pack: Packer) -> list[Json]:
    """For the whole record, then for each mode."""
    modes = modes_of(result)
    found: dict[int | None, Json] = {it: {"drivers": {}, "effects": {}} for it in (None, *modes)}
    questions: list[tuple[int | None, str, int, Callable[[], Any]]] = []
    for mode in found:
        parts = 1 if mode is None else len(modes)
        major = leading(drawn_links(result, mode))
        for name in major["target"].drop_duplicates().head(_MOST_TARGETS // parts):
            tag = result.variables.index(name)
            questions.append((mode, "drivers", tag, partial(_drivers, result, name, mode)))
        for pair in charts.first_pairs(major, _MOST_EFFECTS // parts):
            questions.append((mode, "effects", pairs[pair], partial(_effect, result, pair, mode)))
    given = parallel_map(lambda it: it[3](), questions, label="Steps for the report", local=True)
    for (mode, kind, number, _), answer in zip(questions, given, strict=True):
        if kind == "effects":
            answer = {"words": answer[0], "chart": answer[1] and pack.chart(answer[1])}
        found[mode][kind][number] = answer
    return list(found.values())


def _drivers(result: SwitchingResult, target: Name, mode: int | None) -> list[Json] | None:
    try:
        table = result.drivers(target, mode)
    except DataError:
        return None
    rows = [
        {
            "origin": printable(named(result, it.origin)),
            "tag": result.variables.index(it.origin) if it.kind == "tag" else None,
            "share": float(it.share),
            "delay": f"{span(result, it.delay)} earlier" if 0 < it.delay < float("inf") else "",
        }
        for it in table.head(_MOST_ORIGINS).itertuples()
    ]
    if rest := float(table["share"][_MOST_ORIGINS:].sum()):
        rows.append({"origin": "the rest", "tag": None, "share": rest, "delay": ""})
    return rows


def _effect(result: SwitchingResult, pair: Pair, mode: int | None) -> tuple[str, Chart | None]:
    try:
        effect = result.effect(*pair, mode=mode)
    except DataError as reason:
        return printable(reason), None
    return printable(effect_in_words(result, effect)), charts.effect(result, effect)
