"""A baseline and an event made ready for the engine: panel together, scaled by the baseline."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from rootward.data.panel import Panel
from rootward.data.record import Record
from rootward.data.redundancy import FEWEST_READINGS
from rootward.data.screening import prepare
from rootward.data.stretches import bounds_within, trial_bounds
from rootward.faults.events import standstill
from rootward.faults.evidence import Comparison
from rootward.linear.regression import oversampled_error
from rootward.runtime.errors import DataError
from rootward.switching.search import DenseFit
from rootward.text.phrases import counted, in_brief

# A tag with fewer changes than this in the baseline can be given no equation.
_FEWEST_CHANGES = 10
# Beyond this share of repeats in the baseline, a tag is one that is held between samples.
_HELD = 0.25
# Errors this far below the model's least noise come only from a filter.
_OVERSAMPLED = 0.3


@dataclass(frozen=True, eq=False)
class EventStudy:
    baseline: Panel
    event: Panel
    """In the baseline's order and scale."""
    still_rows: int
    """Rows of the event that were made gaps, as most tags stood still."""

    @classmethod
    def prepare(cls, baseline: Record, event: Record) -> Self:
        """Screening both at once keeps a tag that is constant, or a copy, only in the baseline."""
        split = len(baseline.values)
        values = np.concatenate([baseline.values, event.values])
        unseen = (~np.isnan(baseline.values)).sum(axis=0) < FEWEST_READINGS
        values[:, unseen] = np.nan
        both = replace(
            event,
            values=values,
            index=baseline.index.get_level_values(-1).append(event.index.get_level_values(-1)),
            bounds=np.r_[baseline.bounds, split + event.bounds[1:]],
        )
        panel = prepare(both, remove_cycles=False)
        kept = panel.preparation
        read = (values[:, kept.columns] - kept.centre) / kept.scale
        same = np.diff(read, axis=0, prepend=np.nan) == 0
        frozen = np.isnan(panel.values) & (same | np.roll(same, -1, axis=0))
        frozen[:split] = False
        panel.values[frozen] = read[frozen]
        changes = [np.count_nonzero(np.diff(it[~np.isnan(it)])) for it in panel.values[:split].T]
        inputs = np.array(changes) < _FEWEST_CHANGES
        inputs[panel.n_targets :] = True
        if inputs.all():
            raise DataError(
                f"No variable moves in the baseline ({in_brief(panel.names)}), so there is no "
                "normal behaviour to learn. Give a longer baseline, or another."
            )
        order, n_targets = np.argsort(inputs, kind="stable"), int((~inputs).sum())
        columns, stale = panel.preparation.columns[order], panel.stale.take(order, axis=1)
        values, centre, scale = (
            each.take(order, axis=-1)
            for each in (panel.values, panel.preparation.centre, panel.preparation.scale)
        )
        given = (both.values[:, columns[n_targets:]] - centre[n_targets:]) / scale[n_targets:]
        values[:, n_targets:] = pd.DataFrame(given).ffill().bfill()
        shift, spread = np.nanmean(values[:split], axis=0), np.nanstd(values[:split], axis=0)
        spread[n_targets:] = 1.0
        values = (values - shift) / spread
        # A tag that stops only in the event is showing a symptom, not waiting for its next sample.
        held = stale[:split].mean(axis=0) > _HELD
        stale[split:] &= held
        # Where most stop at once, the plant or its record has stopped, and no one sensor.
        lively = np.mean(np.diff(values[:split], axis=0) == 0, axis=0) < _HELD
        still = standstill(values[split:, lively])
        values[split:][still, :n_targets] = np.nan
        stale[split:][still] = False

        preparation = replace(
            panel.preparation,
            columns=columns,
            centre=centre + shift * scale,
            scale=scale * spread,
            roles=tuple(panel.preparation.roles[at] for at in order),
            n_targets=n_targets,
            delayed_copies=(),
        )

        def part(record: Record, rows: slice) -> Panel:
            return Panel(
                record=record,
                preparation=preparation,
                rows=np.arange(len(record.values)),
                values=values[rows],
                stale=stale[rows],
                bounds=record.bounds,
                trials=trial_bounds(record),
                notes=panel.notes,
            )

        return cls(part(baseline, slice(split)), part(event, slice(split, None)), int(still.sum()))

    def check_judged(self, comparison: Comparison) -> None:
        """Refuse where silence would be no sign of health."""
        if not comparison.event.read.any():
            raise DataError("The event holds no readings, only gaps. Give another event.")
        smooth = np.mean(comparison.sizes(comparison.normal, 0) ** 2, axis=0) < _OVERSAMPLED
        if smooth.mean() > 0.5:
            names = self.baseline.names
            raise oversampled_error(in_brief(names[at] for at in np.flatnonzero(smooth)))

    def notes(self, model: DenseFit, comparison: Comparison) -> Iterator[str]:
        yield (
            f"Normal operation is learnt from {len(self.baseline.rows):,} rows, with "
            f"{counted(model.n_modes, 'mode')} and {counted(len(model.design.lags), 'lag')}."
        )
        if self.still_rows:
            yield (
                f"Most variables stand still for {counted(self.still_rows, 'row')} of the event, "
                "as after a shutdown or a lost connection. Those rows are taken as missing."
            )
        parts = {"baseline": self.baseline, "event": self.event}
        for (part, panel), rows in zip(
            parts.items(), (comparison.normal, comparison.event), strict=True
        ):
            gaps, spikes = np.isnan(panel.values[rows.rows]).sum(), rows.spikes.sum()
            if gaps or spikes:
                counts = {"missing reading": gaps, "sensor spike": spikes}
                what = " and ".join(counted(it, noun) for noun, it in counts.items() if it)
                yield f"In the {part}, filled in by the model and not counted as evidence: {what}."


def part_of(record: Record, rows: slice) -> Record:
    return replace(
        record,
        values=record.values[rows],
        index=record.index[rows],
        bounds=bounds_within(np.arange(rows.start, rows.stop), record.bounds),
        input_rows=None,
        input_index=None,
    )
