"""The fields of a Diagnosis of oscillations."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rootward.data.panel import Panel
from rootward.data.record import Name, Record
from rootward.data.screening import prepare
from rootward.data.stretches import part_of
from rootward.faults.cycles import FEWEST_CYCLES, Spectrum
from rootward.faults.oscillation import LOOKS_LIKE, Oscillation, bridged, oscillations
from rootward.faults.routes import routes
from rootward.links.discoveries import q_values
from rootward.links.tests import f_test
from rootward.results.finding import provenance
from rootward.results.graph import link_table
from rootward.results.ranking import input_span, no_links, ranked
from rootward.runtime.arrays import Bools
from rootward.runtime.notes import Note, note
from rootward.text import of_faults as words
from rootward.text.quantities import span

_LINK_FDR, _SAME_SIGNAL = 0.01, 0.999
_CYCLE_COLUMNS = [
    "period",
    "source",
    "looks_like",
    "confidence",
    "strength",
    "causes",
    "followers",
    "tags",
]


def oscillation_fields(record: Record, rows: slice, target: int | None) -> dict[str, Any]:
    panel = prepare(part_of(record, rows), remove_cycles=False, running=True)
    values, hidden = bridged(panel)
    spectrum = Spectrum.of(values, panel.bounds)
    frequencies, shares = spectrum.bands()
    by_input, name = panel.preparation.input_order, None if target is None else record.names[target]
    notes = [note("bridged", readings=hidden)] if hidden else []
    common = {
        "event": input_span(record, rows),
        "target": name,
        "spectra": pd.DataFrame(
            shares[:, by_input],
            index=pd.Index(frequencies * (record.rate or 1.0), name="frequency"),
            columns=[panel.names[at] for at in by_input],
        ),
        **provenance(replace(panel, record=record), *notes),
    }
    if found := oscillations(panel, values, spectrum):
        return _traced(record, panel, found, name) | common
    paths, links = routes(no_links(), [], record.interval)
    blank = dict.fromkeys(["power", "harmonics", "lead"], np.nan)
    return common | {
        "findings": (
            note("no oscillation"),
            note("longest period", period=span(record, len(values) // FEWEST_CYCLES)),
        ),
        "cycles": _cycle_table(panel, []),
        "ranking": _ranking(
            record,
            panel,
            order=by_input,
            score=0.0,
            reason=words.STEADY,
            blamed=False,
            cycle=-1,
            **blank,
        ),
        "paths": paths,
        "links": links,
    }


def _traced(
    record: Record, panel: Panel, found: list[Oscillation], target: Name | None
) -> dict[str, Any]:
    routed = [_routed(panel, each, target) for each in found]
    paths, links = (
        pd.concat([it.assign(cycle=at) for at, it in enumerate(tables)], ignore_index=True)
        for tables in zip(*routed, strict=True)
    )
    links = links.sort_values(["on_path", "strength"], ascending=False)
    findings = [it for each in found for it in _findings(record, panel, each)]
    if len(found) > 1:
        sources = [it.loop or _named(panel, it, it.blamed)[0] for it in found]
        findings.insert(0, note("oscillations", sources))
    if target is not None and not any(
        target in _named(panel, it, it.cycle.sharing) for it in found
    ):
        findings.append(note("not shared", [target]))
    return {
        "confidence": found[0].confidence,
        "findings": tuple(findings),
        "period": 1 / found[0].cycle.frequency,
        "cycles": _cycle_table(panel, found),
        "ranking": _ranking(record, panel, **_parts(panel, found, paths)),
        "paths": paths,
        "links": links.drop_duplicates(["source", "target"], ignore_index=True),
    }


def _named(panel: Panel, found: Oscillation, tags: Bools) -> tuple[Name, ...]:
    return tuple(panel.names[at] for at in found.order if tags[at])


def _cycle_table(panel: Panel, found: list[Oscillation]) -> pd.DataFrame:
    rows = [
        (
            1 / it.cycle.frequency,
            it.loop or _named(panel, it, it.blamed)[0],
            LOOKS_LIKE[it.waveform],
            it.confidence,
            it.strength,
            *(_named(panel, it, tags) for tags in (it.blamed, it.followers, it.cycle.sharing)),
        )
        for it in found
    ]
    table = pd.DataFrame(rows, columns=_CYCLE_COLUMNS).rename_axis("cycle")
    if (interval := panel.record.interval) is not None:
        seconds = [float(f"{rows * interval:.4g}") for rows in table["period"]]
        table.insert(1, "period_time", pd.to_timedelta(seconds, "s"))
    return table


def _findings(record: Record, panel: Panel, found: Oscillation) -> Iterator[Note]:
    source, followers = _named(panel, found, found.blamed), _named(panel, found, found.followers)
    period = span(record, 1 / found.cycle.frequency)
    yield note("oscillation", source[:2], period=period, confidence=found.confidence)
    yield note(f"waveform: {found.waveform}")
    yield note("shared" if followers else "not spread", followers)
    if found.evidence:
        yield Note("favoured", (), {name: list(it) for name, it in found.evidence.items()})
    if found.confidence == "low":
        yield note("doubt: loops", panel.preparation.named(found.rivals) or followers[:1])


def _parts(panel: Panel, found: list[Oscillation], paths: pd.DataFrame) -> dict[str, Any]:
    """Each tag in its main cycle: the first that it starts, or else the one that moves it most."""
    blamed = np.array([it.blamed for it in found])
    power = np.array([it.cycle.power * it.cycle.sharing for it in found])
    main = np.where(blamed.any(axis=0), blamed.argmax(axis=0), power.argmax(axis=0))
    own = main, np.arange(len(main))
    score = np.array([it.score for it in found])[own]
    last_steps = {(it.cycle, it.target): it.steps[-2] for it in paths[::-1].itertuples()}

    def reason(tag: int) -> str:
        cycle, name = found[main[tag]], panel.names[tag]
        if not cycle.cycle.sharing[tag]:
            return words.STEADY
        period = span(panel.record, 1 / cycle.cycle.frequency)
        if cycle.blamed[tag]:
            return words.starts_cycle(period, cycle.evidence)
        source = _named(panel, cycle, cycle.blamed)[0]
        return words.follows_cycle(
            period, last_steps.get((main[tag], name), source), power[own][tag]
        )

    return {
        "order": np.lexsort((-power[own], -score, main * blamed[own], ~blamed[own])),
        "score": score / score.sum(),
        "reason": [reason(tag) for tag in range(len(main))],
        "blamed": blamed[own],
        "cycle": np.where(power[own] > 0, main, -1),
        "power": power[own],
        "harmonics": np.array([it.harmonics for it in found])[own],
        "lead": np.array([it.lead for it in found])[own],
    }


def _routed(
    panel: Panel, found: Oscillation, target: Name | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The paths and links. A follower that no significant link leads to takes its strongest."""
    sharing, evidence, known = found.cycle.sharing, found.flow.fit.scores, panel.preparation
    allowed = None if known.allowed is None else known.allowed[np.ix_(sharing, sharing)]
    among = replace(known, columns=known.columns[sharing], allowed=allowed)
    table = link_table(
        replace(panel, preparation=among),
        strength=np.log1p(evidence.wald / evidence.dof),
        **found.flow.sign_and_delay(found.cycle.frequency),
        significant=q_values(f_test(evidence)) <= _LINK_FDR,
    )
    source, followers = _named(panel, found, found.blamed)[0], _named(panel, found, found.followers)
    kept, lost = table.pop("significant"), set(followers)
    pairs = [(source, each) for each in (followers if target is None else [target])]
    while True:
        paths, links = routes(table[kept].reset_index(drop=True), pairs, panel.record.interval)
        lost = lost & {it for _, it in pairs} - set(paths["target"])
        reached = {source, *(it for steps in paths["steps"] for it in steps)}
        joining = table["source"].isin(reached) & table["target"].isin(lost) & (table["sign"] != 0)
        if not (joining & ~kept).any():
            return paths if target is not None else paths.drop_duplicates("target"), links
        kept = kept | table.index.isin(table[joining].drop_duplicates("target").index)


def _ranking(record: Record, panel: Panel, **columns: Any) -> pd.DataFrame:
    """A copy that was set aside follows its original, and others that were come last."""
    table = ranked(record, panel.names, onset=np.full(panel.n_variables, -1), **columns)
    frame, aside = record.frame, []
    for name in frame.columns.difference(table["variable"], sort=False):
        place, reason = len(table), words.SET_ASIDE
        with np.errstate(all="ignore"):
            likeness = frame[table["variable"]].corrwith(frame[name], method=_likeness).to_numpy()
        if (likeness > _SAME_SIGNAL).any():
            place = int(np.nanargmax(likeness))
            reason = words.SAME_SIGNAL.format(table["variable"][place])
        row = {"variable": name, "score": 0.0, "blamed": False, "cycle": -1, "reason": reason}
        aside.append(pd.DataFrame(row, index=[place]))
    return pd.concat([table, *aside]).sort_index(kind="stable").reset_index(drop=True)


def _likeness(first: Any, second: Any) -> float:
    return float(abs(np.corrcoef(first, second)[0, 1])) if len(first) > 2 else np.nan
