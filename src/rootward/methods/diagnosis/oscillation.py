"""The Diagnosis of a plant-wide oscillation."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rootward.data.panel import Panel
from rootward.data.record import Name, Record
from rootward.data.screening import prepare
from rootward.faults.cycle_source import NONLINEAR, Flow
from rootward.faults.cycles import FEWEST_CYCLES, Cycle, Spectrum
from rootward.faults.residuals import lone_spikes
from rootward.faults.routes import routes
from rootward.links.discoveries import q_values
from rootward.links.tests import f_test
from rootward.methods.diagnosis.ranking import blameless, input_span, ranked
from rootward.methods.diagnosis.study import part_of
from rootward.results.finding import provenance
from rootward.results.graph import link_table
from rootward.results.phrases import listing, span
from rootward.runtime.arrays import Bools, Floats
from rootward.runtime.notes import Note, note
from rootward.switching.scales import Scales

_LINK_FDR = 0.01


def oscillation_fields(record: Record, rows: slice, target: int | None) -> dict[str, Any]:
    panel = prepare(part_of(record, rows), remove_cycles=False)
    values, notes = _cleaned(panel)
    spectrum = Spectrum.of(values, panel.record.bounds)
    frequencies, shares = spectrum.bands()
    by_input = np.argsort(panel.preparation.columns)
    common = {
        "event": input_span(record, rows),
        "target": None if target is None else record.names[target],
        "spectra": pd.DataFrame(
            shares[:, by_input],
            index=pd.Index(frequencies * (record.rate or 1.0), name="frequency"),
            columns=[panel.names[at] for at in by_input],
        ),
        **provenance(replace(panel, record=record), *notes),
    }
    cycle = spectrum.strongest_cycle()
    if cycle is None:
        longest = span(record, len(values) // FEWEST_CYCLES)
        verdict = (
            "No oscillation stands out in any variable, so none is blamed.",
            f"A period longer than {longest} would need a longer record.",
        )
        empty = blameless(record, panel, "It does not oscillate.", "power", "harmonics", "lead")
        return {"verdict": verdict, **empty, **common}
    flow = Flow.of(values[:, cycle.sharing], panel.record.bounds, cycle.frequency)
    traced = _traced(record, panel, cycle, spectrum.harmonics(cycle), flow, common["target"])
    return {"period": 1 / cycle.frequency, **traced, **common}


def _cleaned(panel: Panel) -> tuple[Floats, list[Note]]:
    """Straight lines across gaps and spikes. A valve that sticks is flat, so repeats are kept."""
    hidden = np.isnan(panel.values)
    hidden[:, : panel.n_targets] |= lone_spikes(panel, Scales.of(panel))
    values = pd.DataFrame(panel.values).mask(hidden).interpolate(limit_direction="both")
    notes = [note("bridged", readings=int(hidden.sum()))] if hidden.any() else []
    return (values / values.std().clip(lower=1e-12)).to_numpy(), notes


def _traced(
    record: Record,
    panel: Panel,
    cycle: Cycle,
    harmonics: Floats,
    flow: Flow,
    target: Name | None,
) -> dict[str, Any]:
    sharing, names = np.flatnonzero(cycle.sharing), panel.names
    score, lead = np.zeros((2, len(names)))
    score[sharing], lead[sharing] = flow.scores(harmonics[sharing]), flow.lead
    blamed = np.zeros(len(names), dtype=bool)
    blamed[sharing] = flow.loop_of(int(score[sharing].argmax()))
    order = np.lexsort((-cycle.power, -score))
    source = [names[at] for at in order if blamed[at]]
    others = [names[at] for at in order if cycle.sharing[at] and not blamed[at]]
    reached = others if target is None else [target]
    paths, links = routes(
        _links(
            replace(
                panel,
                preparation=replace(panel.preparation, columns=panel.preparation.columns[sharing]),
            ),
            flow,
            cycle.frequency,
        ),
        [(source[0], each) for each in reached],
        record.interval,
    )
    verdict = [
        f"An oscillation with a period of {span(record, 1 / cycle.frequency)} most likely "
        f"starts at {' and '.join(map(str, source[:2]))}.",
        _waveform(cycle.frequency, harmonics[blamed].max()),
        f"It is shared by {listing(others, 8)}." if others else "It has spread no further.",
    ]
    if target is not None and target not in source + others:
        verdict.append(f"{target} does not share it.")
    ranking = ranked(
        record,
        panel,
        order=order,
        score=score,
        onset=np.full(len(names), -1),
        reason=_reasons(cycle, harmonics, lead, blamed),
        blamed=blamed,
        power=np.where(cycle.sharing, cycle.power, 0.0),
        harmonics=harmonics,
        lead=lead,
    )
    if target is None:
        paths = paths.drop_duplicates("target", ignore_index=True)
    return {"verdict": tuple(verdict), "ranking": ranking, "paths": paths, "links": links}


def _waveform(frequency: float, harmonics: float) -> str:
    if harmonics > NONLINEAR:
        return "Its waveform there has harmonics, which points to a valve that sticks or saturates."
    if frequency > 1 / 6:
        return "The rows are too far apart to tell a sticking valve from bad tuning."
    return (
        "Its waveform there is close to a sine, which points to a controller tuned too tightly, "
        "or to a cycle that enters from outside."
    )


def _links(sharing: Panel, flow: Flow, frequency: float) -> pd.DataFrame:
    evidence = flow.fit.scores
    table = link_table(
        sharing,
        strength=np.log1p(evidence.wald / evidence.dof),
        **flow.sign_and_delay(frequency),
        significant=q_values(f_test(evidence)) <= _LINK_FDR,
    )
    return table[table.pop("significant")].reset_index(drop=True)


def _reasons(cycle: Cycle, harmonics: Floats, lead: Floats, blamed: Bools) -> list[str]:
    return [
        f"The cycle is {power:.0%} of its variance, with harmonics {size:.0%} as large. "
        + (f"It foretells {share:.0%} of the shared cycle." if source else "It follows others.")
        if shares
        else "It does not share the oscillation."
        for power, size, share, source, shares in zip(
            cycle.power, harmonics, lead, blamed, cycle.sharing, strict=True
        )
    ]
