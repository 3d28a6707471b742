"""MNE's Raw and Epochs, and the recordings that MNE opens."""

from dataclasses import replace
from pathlib import Path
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

SUFFIXES = (".edf", ".bdf", ".gdf", ".fif", ".fif.gz", ".set", ".vhdr")

# Channels that record something other than the brain, left out unless `columns` names them.
_AUXILIARY = {"stim", "eog", "ecg", "emg", "resp", "misc", "syst", "chpi", "ias", "exci", "ref_meg"}


def open_recording(path: Path) -> Any:
    """A file's Raw, or its Epochs if it holds trials. Samples stay on disk where MNE allows."""
    mne = import_extra("mne", "eeg", f"Reading {path.name}")
    name = path.name.lower()
    try:
        with mne.use_log_level("error"):
            if name.endswith((".fif", ".fif.gz")) and mne.what(path) == "epochs":
                return mne.read_epochs(path, preload=False)
            try:
                return mne.io.read_raw(path)
            except TypeError:  # MNE's way of saying that an EEGLAB file holds trials
                if not name.endswith(".set"):
                    raise
                return mne.read_epochs_eeglab(path)
    except Exception as error:  # MNE's readers raise many kinds for a damaged file
        raise DataError(f"MNE cannot read it: {error}. Check that the file is whole.") from error


def from_mne(recording: Any, options: Options) -> Record:
    mne = import_extra("mne", "eeg", "Reading MNE objects")
    if not isinstance(recording, mne.io.BaseRaw | mne.BaseEpochs):
        raise DataError(f"The data is an MNE {type(recording).__name__}. Give Raw or Epochs.")
    notes: list[str] = []
    picks = _channels(recording, options, notes)
    names: list[Name] = [recording.ch_names[pick] for pick in picks]
    continuous = isinstance(recording, mne.io.BaseRaw)
    trials = 1 if continuous else len(recording.events)
    check_size(trials * (recording.n_times if continuous else len(recording.times)), len(picks))
    with mne.use_log_level("error"):
        # Reading lazy epochs drops the rejected ones, which must not change the user's object.
        recording = recording if continuous or recording.preload else recording.copy()
        samples = recording.get_data(picks=picks)
    if not samples.size:
        raise DataError("Every epoch was dropped. Loosen the rejection limits.")
    record = from_array(np.swapaxes(samples, -1, -2), Options(), names)
    times = pd.Index(recording.times, name="time")
    if continuous:
        record = _without_bad_spans(replace(record, index=times), recording, notes)
    else:
        labels = [recording.selection, times]
        record = replace(record, index=pd.MultiIndex.from_product(labels, names=["trial", "time"]))
    unit_of = mne.defaults.DEFAULTS["si_units"]
    kinds = zip(names, recording.get_channel_types(picks), strict=True)
    return replace(
        record,
        interval=1 / recording.info["sfreq"],
        units={name: unit_of[kind] for name, kind in kinds if kind in unit_of and kind != "misc"},
        notes=(*notes, *record.notes),
    )


def _channels(recording: Any, options: Options, notes: list[str]) -> list[int]:
    names, kinds = recording.ch_names, recording.get_channel_types()
    picks, asked = options.picked(names), listed(options.columns)
    bad = [pick for pick in picks if names[pick] in recording.info["bads"]]
    bad = [pick for pick in bad if names[pick] not in asked]
    picks = [pick for pick in picks if pick not in bad]
    auxiliary = _AUXILIARY if set(kinds) - _AUXILIARY else {"stim"}
    other = [pick for pick in picks if kinds[pick] in auxiliary and names[pick] not in asked]
    for reason, left in (("marked bad", bad), ("not brain signals", other)):
        if left:
            notes.append(f"Left out, as {reason}: {quoted(names[pick] for pick in left)}.")
    picks = [pick for pick in picks if pick not in other]
    if not picks:
        raise DataError("Every channel is marked bad or is a trigger. Name some with columns=.")
    return picks


def _without_bad_spans(record: Record, raw: Any, notes: list[str]) -> Record:
    """Cut out the spans annotated BAD, and split where recordings were joined."""
    values: Floats = record.values
    rate, count = raw.info["sfreq"], len(values)
    good: Bools = np.ones(count, dtype=bool)
    opens = np.zeros(count + 1, dtype=bool)
    blanked = 0
    for mark in raw.annotations:
        if not mark["description"].lower().startswith(("bad", "edge", "boundary")):
            continue
        onset = mark["onset"] - raw.first_time
        # An EEGLAB boundary's duration is that of data already removed.
        length = mark["duration"] if mark["description"].lower().startswith("bad") else 0
        start, stop = np.clip(np.rint(np.array([onset, onset + length]) * rate), 0, count).astype(
            int
        )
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
        notes.append(f"The annotations split the recording into {len(bounds) - 1:,} stretches.")
    if good.all():
        return replace(record, bounds=bounds)
    notes.append(f"Left out {duration((~good).sum() / rate)} annotated as bad.")
    return replace(
        record,
        values=values[good],
        index=record.index[good],
        bounds=bounds,
        input_rows=np.where(good, np.cumsum(good) - 1, -1),
        input_index=record.index,
    )
