"""MNE's Raw, Epochs and source estimates as a Record."""

import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from rootward.data.record import Name, Record
from rootward.io.arrays import from_array
from rootward.io.limits import check_size
from rootward.io.options import Options, listed
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.errors import DataError, import_extra
from rootward.text.phrases import counted, duration, quoted

# Channels that record something other than the brain, left out unless `columns` names them.
_AUXILIARY = {
    "stim", "eog", "ecg", "emg", "resp", "misc", "syst", "chpi", "ias", "exci", "ref_meg", "bio",
    "gsr", "temperature",
}  # fmt: skip
_LABELS = {
    "eog": r"eog|\b[lr]oc\b",
    "ecg": r"e[ck]g",
    "emg": r"emg|\b(chin|leg)",
    "resp": r"\b(resp|(air)?flow|thor|chest|abd|snore)",
    "stim": r"\b(event|mark|trig|photic)",
    "misc": r"\b(s[ap]o2|pleth|pulse|temp|gsr|eda\b|acc|gyro|exg\d|erg\d)",
}
# MNE turns these into volts, and leaves the numbers of any other unit as they are.
_VOLTS = re.compile("([uµμm]|\x83\xca)?V|")
_mne_lock = threading.RLock()


@dataclass(frozen=True, kw_only=True)
class Facts:
    """What a file says of its recording, beyond MNE's object."""

    typed: bool = True
    """Whether the channels have true types. Most formats have none, and MNE calls them all EEG."""
    units: Mapping[str, str] = field(default_factory=dict)
    onsets: Floats | None = None
    """The time at which each block of samples starts, in a recording that pauses."""
    annotations: Any = None
    notes: tuple[str, ...] = ()


@contextmanager
def quiet_mne(purpose: str) -> Iterator[Any]:
    """MNE with its log off. The level is the whole process's, so threads take turns."""
    mne = import_extra("mne", "eeg", purpose)
    with _mne_lock, mne.use_log_level("error"):
        yield mne


def from_mne(recording: Any, options: Options, facts: Facts | None = None) -> Record:
    with quiet_mne("Reading MNE objects") as mne:
        if isinstance(recording, mne.SourceEstimate | mne.VolSourceEstimate):
            return _from_sources(recording, options, isinstance(recording, mne.SourceEstimate))
        if not isinstance(recording, mne.io.BaseRaw | mne.BaseEpochs):
            raise DataError(
                f"The data is an MNE {type(recording).__name__}. Give Raw or Epochs, or source "
                "estimates with one orientation."
            )
        facts = facts or Facts(typed=not _edf_header(recording))
        notes = list(facts.notes)
        kinds = _channel_types(recording, facts)
        names = _channels(recording, kinds, options, notes)
        if isinstance(recording, mne.io.BaseRaw):
            record = _from_raw(recording, names, facts, notes)
        else:
            record = _from_epochs(recording, names, notes)
    usual = {**mne.defaults.DEFAULTS["si_units"], "misc": ""}
    units = {name: usual.get(kinds[name], "") for name in names}
    for name in units.keys() & facts.units.keys():
        units[name] = "V" if _VOLTS.fullmatch(facts.units[name]) else facts.units[name]
    places = {each["ch_name"]: each["loc"][:3] for each in recording.info["chs"]}
    placed = [name for name in names if np.isfinite(places[name]).all() and places[name].any()]
    lowpass = float(recording.info["lowpass"])
    return replace(
        record,
        units={name: unit for name, unit in units.items() if unit},
        channel_types={name: kinds[name] for name in names},
        positions={name: tuple(places[name].tolist()) for name in placed},
        # Where none is stated, MNE gives the Nyquist frequency.
        lowpass=lowpass if 0 < lowpass < 0.999 * recording.info["sfreq"] / 2 else None,
        notes=tuple(notes),
    )


def vertex_names(vertices: Sequence[Ints], kind: str) -> tuple[Name, ...]:
    """Such as "lh:102", for a source space of this kind."""
    spaces = ["lh", "rh"] if kind in ("surface", "mixed") else []
    spaces += [f"vol{at or ''}" for at in range(len(vertices) - len(spaces))]
    return tuple(f"{space}:{it}" for space, own in zip(spaces, vertices, strict=True) for it in own)


def _from_sources(estimate: Any, options: Options, surface: bool) -> Record:
    every = vertex_names(estimate.vertices, "surface" if surface else "volume")
    picks = options.picked(every)
    check_size(len(estimate.times), len(picks))
    names = [every[at] for at in picks]
    return replace(
        from_array(estimate.data[picks].T, Options(), names),
        index=pd.Index(estimate.times, name="time"),
        interval=float(estimate.tstep),
        channel_types=dict.fromkeys(names, "source"),
    )


def _edf_header(recording: Any) -> Mapping[str, Any]:
    """What MNE keeps of an EDF, BDF or GDF header. It has no public way to a channel's own rate."""
    extras = getattr(recording, "_raw_extras", [None])[0]
    return extras if isinstance(extras, dict) and "n_samps" in extras else {}


def _channel_types(recording: Any, facts: Facts) -> dict[str, str]:
    kinds = dict(zip(recording.ch_names, recording.get_channel_types(), strict=True))
    for name, kind in kinds.items():
        if kind == "eeg" and not facts.typed:
            label = name.lower().replace("_", " ")
            electric = facts.units.get(name, "").lower()[-1:] in ("v", "")
            found = (each for each, form in _LABELS.items() if re.search(form, label))
            kinds[name] = next(found, "eeg" if electric else "misc")
    return kinds


def _channels(
    recording: Any, kinds: dict[str, str], options: Options, notes: list[str]
) -> list[str]:
    names = [recording.ch_names[pick] for pick in options.picked(recording.ch_names)]
    unasked = [name for name in names if name not in listed(options.columns)]
    bad = [name for name in unasked if name in recording.info["bads"]]
    auxiliary = _AUXILIARY if set(kinds.values()) - _AUXILIARY else {"stim"}
    other = [name for name in unasked if kinds[name] in auxiliary and name not in bad]
    for reason, left in (("marked bad", bad), ("not brain signals", other)):
        if left:
            notes.append(f"Left out, as {reason}: {quoted(left)}.")
    names = [name for name in names if name not in bad + other]
    if not names:
        raise DataError("Every channel is marked bad or is a trigger. Name some with columns=.")
    return names


def _samples(recording: Any, names: list[str]) -> Floats:
    # By number, as MNE refuses a name that is also a type.
    samples: Floats = recording.get_data([recording.ch_names.index(name) for name in names])
    return samples


def _from_epochs(epochs: Any, names: list[str], notes: list[str]) -> Record:
    check_size(len(epochs.events) * len(epochs.times), len(names))
    # Reading lazy epochs drops the rejected ones, which must not change the user's object.
    epochs = epochs if epochs.preload else epochs.copy()
    samples = _samples(epochs, names)
    if not samples.size:
        raise DataError("Every epoch was dropped. Loosen the rejection limits.")
    if rejected := [why for why in epochs.drop_log if why and "IGNORED" not in why]:
        reasons = quoted(sorted({str(reason) for why in rejected for reason in why}))
        notes.append(f"Left out {counted(len(rejected), 'rejected epoch')}, for: {reasons}.")
    return replace(
        from_array(samples.swapaxes(1, 2), Options(), list[Name](names)),
        index=pd.MultiIndex.from_product([epochs.selection, epochs.times], names=["trial", "time"]),
        interval=1 / epochs.info["sfreq"],
    )


def _from_raw(raw: Any, names: list[str], facts: Facts, notes: list[str]) -> Record:
    check_size(raw.n_times, len(names))
    samples = _at_own_rates(raw, names, _samples(raw, names), notes)
    count = samples.shape[1]
    rate = raw.info["sfreq"] * count / raw.n_times
    times = np.arange(count) / rate
    if facts.onsets is not None:
        times = np.add.outer(facts.onsets, times[: count // len(facts.onsets)]).ravel()
    record = from_array(samples.T, Options(), list[Name](names))
    record = replace(record, index=pd.Index(times, name="time"), interval=1 / rate)
    marks = raw.annotations if facts.annotations is None else facts.annotations
    return _without_bad_spans(record, marks, raw.first_time, notes)


def _at_own_rates(raw: Any, names: list[str], samples: Floats, notes: list[str]) -> Floats:
    """Undo the Fourier resampling with which MNE fills a slower channel from its own future."""
    header = _edf_header(raw)
    if not header:
        return samples
    per_block = dict(zip(header["ch_names"], header["n_samps"][header["sel"]], strict=True))
    sizes = np.array([per_block.get(name, header["max_samp"]) for name in names])
    if (sizes == header["max_samp"]).all():
        return samples
    if raw.n_times != header["nsamples"]:
        slow = [name for name, size in zip(names, sizes, strict=True) if size < header["max_samp"]]
        raise DataError(
            f"MNE upsampled {quoted(slow)} from a slower rate, which puts the future into each "
            "sample. Give the file's path, or open only the channels of one rate with include=."
        )
    from scipy.signal import resample

    blocks, fastest = header["nsamples"] // header["max_samp"], sizes.max()
    own = np.full((len(names), blocks * fastest), np.nan)
    for channel, size in enumerate(sizes):
        rows = -(-np.arange(blocks * size) * fastest // size)
        own[channel, rows] = resample(samples[channel], blocks * size)
    if slow := [name for name, size in zip(names, sizes, strict=True) if size < fastest]:
        notes.append(f"Sampled more slowly, with gaps between their samples: {quoted(slow)}.")
    return own


def _without_bad_spans(record: Record, marks: Any, origin: float, notes: list[str]) -> Record:
    """Cut out the spans annotated BAD, and split where the recording paused or was joined."""
    values, times, interval = record.values, record.index.to_numpy(), record.interval or 0
    good: Bools = np.ones(len(times), dtype=bool)
    opens = np.r_[False, np.abs(np.diff(times) - interval) > interval / 2, False]
    blanked = 0
    for mark in marks:
        word = mark["description"].lower().removeprefix("comment/")
        if not word.startswith(("bad", "edge", "boundary", "new segment")):
            continue
        onset = mark["onset"] - origin - interval / 2
        # An EEGLAB boundary's duration is that of data already removed.
        length = mark["duration"] if word.startswith("bad") else 0
        start, stop = np.searchsorted(times, [onset, onset + length])
        if channels := mark.get("ch_names"):
            own = [place for place, name in enumerate(record.names) if name in channels]
            values[start:stop, own] = np.nan
            blanked += (stop - start) * len(own)
        else:
            good[start:stop] = False
            opens[stop] = True
    if blanked:
        notes.append(f"Read {counted(blanked, 'sample')} marked bad on single channels as gaps.")
    if not good.any():
        raise DataError("The whole recording is annotated as bad. Check its annotations.")
    opens[good.argmax()] = True
    bounds: Ints = np.r_[np.flatnonzero(opens[:-1][good]), good.sum()]
    if len(bounds) > 2:
        notes.append(
            f"Pauses or annotations split the recording into {len(bounds) - 1:,} stretches."
        )
    if good.all():
        return replace(record, bounds=bounds)
    notes.append(f"Left out {duration((~good).sum() * interval)} annotated as bad.")
    return replace(
        record,
        values=values[good],
        index=record.index[good],
        bounds=bounds,
        input_rows=np.where(good, np.cumsum(good) - 1, -1),
        input_index=record.index,
    )
