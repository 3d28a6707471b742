"""A record of sensors or sources, as the components of a user's regions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rootward.data.filling import prepare_for_links
from rootward.data.panel import Panel
from rootward.data.record import Name, Record
from rootward.io.anatomy import opened_forward, opened_regions
from rootward.io.intake import Data
from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.errors import DataError, check_count
from rootward.runtime.notes import Note, note
from rootward.sources.anatomy import Forward, Regions, label_courses, lead_field, members_of
from rootward.sources.beamformer import beamformer, leading, principal_axes
from rootward.text.phrases import quoted

COMPONENTS = 3
_MOST_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Projection:
    """Learnt from one record, and applied to any with the same channels."""

    regions: dict[Name, tuple[Name, ...]]
    """The names of each region's components."""
    parts: list[tuple[Ints, Floats | None]]
    """Some columns and their (column, component) weights; None keeps them as they are."""
    positions: dict[Name, tuple[float, ...]]
    notes: tuple[Note, ...] = ()
    kind: str | None = None
    """The components' channel type."""

    def of(self, record: Record) -> Record:
        blocks = []
        for columns, weights in self.parts:
            block = record.values.take(columns, axis=1)
            blocks.append(block if weights is None else block @ weights)
        names = tuple(name for own in self.regions.values() for name in own)
        types = dict.fromkeys(names, self.kind) if self.kind else record.channel_types
        return replace(record, values=np.hstack(blocks), names=names, channel_types=types)


@dataclass(frozen=True, eq=False)
class Space:
    """The options that say between what the links are to run."""

    forward: Forward | None = None
    regions: Regions | None = None
    components: int | None = None
    labelled: bool = False
    """The data are label time courses already."""

    @classmethod
    def of(
        cls, data: Data, forward: Forward | None, regions: Regions | None, components: int | None
    ) -> tuple[Data, Self]:
        forward, regions = opened_forward(forward), opened_regions(regions)
        if components is not None:
            components = check_count("components", components)
            if forward is None and regions is None:
                raise DataError("components is the number for each region. Give regions= too.")
        if isinstance(regions, Iterable) and not isinstance(regions, Mapping):
            regions = list(regions)
            data, labelled = (data, False) if forward is not None else label_courses(data, regions)
            if labelled:
                return data, cls(None, {it.name: it.name for it in regions}, labelled=True)
        return data, cls(forward, regions, components)

    def prepared(self, record: Record) -> tuple[Panel, Projection | None]:
        projection = self.learnt(record)
        return prepare_for_links(projection.of(record) if projection else record), projection

    def learnt(self, record: Record) -> Projection | None:
        if self.forward is not None:
            return self._through_lead_field(record)
        if self.regions is None:
            return None
        sources = self.labelled or "source" in record.channel_types.values()
        members = members_of(self.regions, record.names, "source" if sources else "channel")
        most = self.components or (COMPONENTS if sources else len(record.names))
        names, parts, positions = {}, [], {}
        for region, own in members.items():
            channels = tuple(record.names[at] for at in own)
            weights = leading(_centred(record, own), most) if len(own) > most else None
            names[region] = channels if weights is None else _numbered(region, weights)
            parts.append((own, weights))
            if all(name in record.positions for name in channels):
                positions[region] = _middle([record.positions[name] for name in channels])
        kinds = set(record.channel_types.values())
        kind = "source" if sources else min(kinds) if len(kinds) == 1 else None
        return Projection(names, parts, positions, kind=kind)

    def _through_lead_field(self, record: Record) -> Projection:
        lead = lead_field(self.forward, record)
        alive = np.fmax.reduce(record.values, axis=0) > np.fmin.reduce(record.values, axis=0)
        kinds = np.array([record.channel_types.get(record.names[at], "") for at in lead.sensors])
        # A flat EEG channel may be the reference, which the lead field must know of.
        empty = np.isnan(record.values).all(axis=0)
        usable = (alive | ~empty & (np.count_nonzero(~alive) == 1))[lead.sensors]
        usable &= alive[lead.sensors] | (kinds == "eeg") & lead.unreferenced
        sensors, kinds = lead.sensors[usable], kinds[usable]
        series = _centred(record, sensors)
        prior = _common_scale(series, kinds, rereference=lead.unreferenced)
        cov = prior.T @ (series.T @ series) @ prior
        rank = len(principal_axes(cov)[0])
        if self.regions is not None:
            members = members_of(self.regions, lead.names, "source")
        elif len(lead.names) <= rank:
            members = {name: np.array([at]) for at, name in enumerate(lead.names)}
        else:
            raise DataError(
                f"forward has {len(lead.names):,} sources, and the sensors can tell only {rank} "
                "apart. Gather them with regions=: MNE labels, or source numbers by name."
            )
        usual = int(np.clip(rank // (2 * len(members)), 1, COMPONENTS)) if self.regions else 1
        gain = np.tensordot(prior.T, lead.gain[usable], axes=1)
        if unheard := [name for name, own in members.items() if not gain[:, own].any()]:
            raise DataError(f"forward is zero for {quoted(unheard)}. Leave such sources out.")
        filters = beamformer(cov, gain, list(members.values()), self.components or usual)
        names = {name: _numbered(name, it) for name, it in zip(members, filters, strict=True)}
        places = lead.positions
        positions = {} if places is None else {k: _middle(places[at]) for k, at in members.items()}
        notes = [note("beamformer", sensors=len(sensors), rank=rank, regions=len(members))]
        if left := [record.names[at] for at in np.setdiff1d(range(len(alive)), sensors)]:
            notes.append(note("unused sensors", left))
        parts: list[tuple[Ints, Floats | None]] = [(sensors, prior @ np.hstack(filters))]
        return Projection(names, parts, positions, tuple(notes), "source")


def _centred(record: Record, columns: Ints) -> Floats:
    """Some complete rows, each less the mean of its stretch."""
    rows = np.arange(0, len(record.values), len(record.values) // _MOST_ROWS + 1)
    series = record.values[np.ix_(rows, columns)]
    whole = ~np.isnan(series).any(axis=1)
    if whole.sum() < 2 * min(len(columns), 100):
        raise DataError(
            f"Only {whole.sum():,} rows have a reading on all of {len(columns):,} channels: too "
            "few to combine them. Leave out those with many gaps, with columns= in read."
        )
    series, stretch = series[whole], np.searchsorted(record.bounds, rows[whole], side="right")
    _, starts, counts = np.unique(stretch, return_index=True, return_counts=True)
    return np.asarray(
        series - (np.add.reduceat(series, starts) / counts[:, None]).repeat(counts, 0)
    )


def _common_scale(series: Floats, kinds: np.ndarray, *, rereference: bool) -> Floats:
    """(sensor, sensor): each type of sensor at unit size, and EEG against its average."""
    prior = np.zeros((len(kinds),) * 2)
    for kind in np.unique(kinds):
        own = np.flatnonzero(kinds == kind)
        shared = 1 / len(own) if rereference and kind in ("eeg", "") else 0
        prior[np.ix_(own, own)] = (np.eye(len(own)) - shared) / series[:, own].std()
    return prior


def _numbered(region: Name, weights: Floats) -> tuple[Name, ...]:
    count = weights.shape[1]
    return (region,) if count == 1 else tuple(f"{region}[{at}]" for at in range(count))


def _middle(places: Floats | list[tuple[float, ...]]) -> tuple[float, ...]:
    return tuple(np.mean(places, axis=0).tolist())
