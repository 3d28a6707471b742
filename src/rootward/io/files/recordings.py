"""The recordings that MNE opens, and what their files say that MNE passes over."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rootward.data.record import Record
from rootward.io.eeg import Facts, from_mne, quiet_mne
from rootward.io.options import Options
from rootward.runtime.errors import DataError, MissingExtraError, import_extra
from rootward.text.phrases import duration

SUFFIXES = (".edf", ".bdf", ".gdf", ".fif", ".fif.gz", ".set", ".vhdr")

_HDF5_MARK = b"MATLAB 7.3"
_FIF_END = bytes.fromhex("0000006c 00000000 00000000 ffffffff")


def from_recording(path: Path, options: Options) -> Record:
    suffix = path.suffix.lower()
    try:
        with quiet_mne(f"Reading {path.name}") as mne:
            recording = _opened(mne, path)
            facts = Facts(typed=suffix in (".fif", ".gz"))
            if suffix in (".edf", ".bdf"):
                facts = _edf_facts(mne, path, recording)
            elif _is_cut_short(mne, path, recording):
                facts = replace(facts, notes=("The file is cut short. Read what it holds.",))
            return from_mne(recording, options, facts)
    except (DataError, MissingExtraError, MemoryError):
        raise
    except Exception as error:  # MNE's readers raise many kinds for a damaged file
        raise DataError(f"MNE cannot read it: {error}. Check that the file is whole.") from error


def is_hdf5(path: Path) -> bool:
    """Whether a MATLAB file is of version 7.3, which SciPy does not read."""
    with path.open("rb") as file:
        return file.read(len(_HDF5_MARK)) == _HDF5_MARK


def _opened(mne: Any, path: Path) -> Any:
    """A file's Raw, or its Epochs if it holds trials. Samples stay on disk where MNE allows."""
    suffix = path.suffix.lower()
    if suffix in (".edf", ".bdf"):
        # Latin-1 takes any bytes, and the words that matter here, such as BAD, are ASCII.
        return mne.io.read_raw(path, encoding="latin1")
    if suffix in (".fif", ".gz") and mne.what(path) == "epochs":
        return mne.read_epochs(path, preload=False)
    if suffix != ".set":
        return mne.io.read_raw(path)
    if whole := is_hdf5(path):
        import_extra("pymatreader", "eeg", "Reading MATLAB 7.3 files")
    try:
        return mne.io.read_raw(path, preload=whole)
    except TypeError:  # MNE's way of saying that an EEGLAB file holds trials
        return mne.read_epochs_eeglab(path)


def _is_cut_short(mne: Any, path: Path, recording: Any) -> bool:
    if path.suffix.lower() == ".fif":
        with path.open("rb") as file:
            file.seek(-len(_FIF_END), 2)
            return file.read() != _FIF_END
    if path.suffix.lower() != ".vhdr":
        return False
    header = path.read_text("latin1")
    if stated := re.search(r"(?m)^DataPoints=(\d+)", header):
        return bool(int(stated[1]) > recording.n_times)
    # Most headers state no length, but the samples or the markers may show the cut.
    if "=BINARY" in header and recording.filenames[0].stat().st_size % len(recording.ch_names):
        return True
    markers = path.with_suffix(".vmrk")
    onsets = mne.read_annotations(markers).onset if markers.exists() else []
    return bool(max(onsets, default=0) > recording.times[-1] + 2 / recording.info["sfreq"])


def _edf_facts(mne: Any, path: Path, raw: Any) -> Facts:
    """From the header's fixed-width fields, as edfplus.info/specs lays them out."""
    with path.open("rb") as file:
        head = file.read(256)
        count = int(head[252:].strip(b"\0 "))
        fields = file.read(256 * count).decode("latin1").replace("\0", " ")

    def field(start: int, width: int) -> list[str]:
        return [fields[start * count + width * at :][:width].strip() for at in range(count)]

    is_text = np.array([label[1:] == "DF Annotations" for label in field(0, 16)])
    units = dict(zip(raw.ch_names, np.array(field(96, 8))[~is_text].tolist(), strict=True))
    ends = np.cumsum([0, *map(int, field(216, 8))]) * (3 if path.suffix.lower() == ".bdf" else 2)
    start = 256 * (count + 1)
    held = (path.stat().st_size - start) // ends[-1]
    stated, seconds = (float(head[at : at + 8].strip(b"\0 ")) for at in (236, 244))
    facts = Facts(typed=False, units=units)
    if stated > held:
        note = f"The file is cut short: it holds {duration(held * seconds)} of "
        facts = replace(facts, notes=(f"{note}{duration(stated * seconds)}.",))
    if head[193:197] != b"DF+D" or not is_text.any():
        return facts
    # Each data record opens its annotations with the time at which it starts.
    records = np.memmap(path, np.uint8, "r", start, (held, ends[-1]))
    texts = records[:, ends[is_text.argmax()] : ends[is_text.argmax() + 1]]
    onsets = np.array([float(bytes(text).partition(b"\x14")[0]) for text in texts])
    # MNE has dropped the annotations that seemed to lie past the end.
    marks = mne.read_annotations(path, encoding="latin1")
    return replace(facts, onsets=onsets - onsets[0], annotations=marks)
