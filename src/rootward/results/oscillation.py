"""The fields of a Diagnosis of a plant-wide oscillation."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rootward.data.panel import Panel
from rootward.data.record import Name, Record
from rootward.data.screening import prepare
from rootward.faults.cycle_source import NONLINEAR
from rootward.faults.cycles import FEWEST_CYCLES, Spectrum
from rootward.faults.oscillation import Oscillation, bridged
from rootward.faults.routes import routes
from rootward.faults.search import part_of
from rootward.links.discoveries import q_values
from rootward.links.tests import f_test
from rootward.results.finding import provenance
from rootward.results.graph import link_table
from rootward.results.phrases import span
from rootward.results.ranking import input_span, no_links, ranked
from rootward.runtime.notes import note
from rootward.text import of_faults as words

_LINK_FDR, _SAME_SIGNAL = 0.01, 0.999
_FASTEST_WAVEFORM = 1 / 6


def oscillation_fields(record: Record, rows: slice, target: int | None) -> dict[str, Any]:
    panel = prepare(part_of(record, rows), remove_cycles=False)
    values, hidden = bridged(panel)
    spectrum = Spectrum.of(values, panel.record.bounds)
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
    if found := Oscillation.of(values, panel.record.bounds, spectrum):
        return _traced(record, panel, found, name) | common
    paths, links = routes(no_links(), [], record.interval)
    blank = dict.fromkeys(["power", "harmonics", "lead"], np.nan)
    return common | {
        "findings": (
            note("no oscillation"),
            note("longest period", period=span(record, len(values) // FEWEST_CYCLES)),
        ),
        "ranking": _ranking(
            record, panel, order=by_input, score=0.0, reason=words.STEADY, blamed=False, **blank
        ),
        "paths": paths,
        "links": links,
    }


def _traced(
    record: Record, panel: Panel, found: Oscillation, target: Name | None
) -> dict[str, Any]:
    cycle, names = found.cycle, panel.names
    source = [names[at] for at in found.order if found.blamed[at]]
    others = [names[at] for at in found.order if cycle.sharing[at] and not found.blamed[at]]
    pairs = [(source[0], each) for each in (others if target is None else [target])]
    paths, links = routes(_links(panel, found), pairs, record.interval)
    confidence, period = "low" if found.rivals.any() else "high", 1 / cycle.frequency
    waveform = "sine" if cycle.frequency <= _FASTEST_WAVEFORM else "unseen"
    if found.harmonics[found.blamed].max() > NONLINEAR:
        waveform = "harmonics"
    findings = [
        note("oscillation", source[:2], period=span(record, period), confidence=confidence),
        note(f"waveform: {waveform}"),
        note("shared" if others else "not spread", others),
    ]
    if found.rivals.any():
        findings.append(note("doubt: loops", panel.preparation.named(found.rivals)))
    if target is not None and target not in source + others:
        findings.append(note("not shared", [target]))
    parts = cycle.sharing, found.blamed, cycle.power, found.harmonics, found.lead
    ranking = _ranking(
        record,
        panel,
        order=found.order,
        score=found.score,
        reason=[words.part_in_cycle(*each) for each in zip(*parts, strict=True)],
        blamed=found.blamed,
        power=np.where(cycle.sharing, cycle.power, 0.0),
        harmonics=found.harmonics,
        lead=found.lead,
    )
    return {
        "confidence": confidence,
        "findings": tuple(findings),
        "period": period,
        "ranking": ranking,
        "paths": paths.drop_duplicates("target", ignore_index=True) if target is None else paths,
        "links": links,
    }


def _links(panel: Panel, found: Oscillation) -> pd.DataFrame:
    evidence, columns = found.flow.fit.scores, panel.preparation.columns[found.cycle.sharing]
    table = link_table(
        replace(panel, preparation=replace(panel.preparation, columns=columns, allowed=None)),
        strength=np.log1p(evidence.wald / evidence.dof),
        **found.flow.sign_and_delay(found.cycle.frequency),
        significant=q_values(f_test(evidence)) <= _LINK_FDR,
    )
    return table[table.pop("significant")].reset_index(drop=True)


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
        row = {"variable": name, "score": 0.0, "blamed": False, "reason": reason}
        aside.append(pd.DataFrame(row, index=[place]))
    return pd.concat([table, *aside]).sort_index(kind="stable").reset_index(drop=True)


def _likeness(first: Any, second: Any) -> float:
    return float(abs(np.corrcoef(first, second)[0, 1])) if len(first) > 2 else np.nan
