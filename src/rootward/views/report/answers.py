"""What drives each variable, and what a step in each major link's source would do."""

from contextlib import suppress

from rootward.data.record import Name
from rootward.results.phrases import span
from rootward.results.switching import SwitchingResult
from rootward.runtime.errors import DataError
from rootward.views import charts
from rootward.views.answers import effect_in_words
from rootward.views.charts import Pair
from rootward.views.drawn_links import drawn_links, leading, modes_of
from rootward.views.report.packing import Json, Packer
from rootward.views.wording import named, printable

# Over the whole record, and as many again shared among the modes.
_MOST_EFFECTS, _MOST_TARGETS, _MOST_ORIGINS = 24, 40, 6


def gather(result: SwitchingResult, pairs: dict[Pair, int], pack: Packer) -> list[Json]:
    """For the whole record, then for each mode."""
    modes, found = modes_of(result), []
    for mode in (None, *modes):
        parts = 1 if mode is None else len(modes)
        major = leading(drawn_links(result, mode))
        targets = major["target"].drop_duplicates().head(_MOST_TARGETS // parts)
        drivers = {}
        for name in targets:
            with suppress(DataError):
                drivers[result.variables.index(name)] = _drivers(result, name, mode)
        chosen = charts.first_pairs(major, _MOST_EFFECTS // parts)
        effects = {pairs[it]: _effect(result, it, mode, pack) for it in chosen}
        found.append({"drivers": drivers, "effects": effects})
    return found


def _drivers(result: SwitchingResult, target: Name, mode: int | None) -> list[Json]:
    table = result.drivers(target, mode)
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


def _effect(result: SwitchingResult, pair: Pair, mode: int | None, pack: Packer) -> Json:
    try:
        effect = result.effect(*pair, mode=mode)
    except DataError as reason:
        return {"words": printable(reason), "chart": None}
    chart = pack.chart(charts.effect(result, effect))
    return {"words": printable(effect_in_words(result, effect)), "chart": chart}
