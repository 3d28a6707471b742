"""What every result has: its variables, notes and settings, and the ways out of Python."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypedDict

from rootward.data.panel import Panel
from rootward.data.record import Name
from rootward.runtime.files import PathLike
from rootward.runtime.notes import Note
from rootward.text.notes import sentences

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Finding:
    """Fields hold only plain values, arrays, frames and LinearSystems, so that all can be saved."""

    method: str
    variables: tuple[Name, ...]
    """Every input variable, in the input's order, those set aside included."""
    notes: tuple[str, ...]
    settings: Mapping[str, Any]
    units: Mapping[Name, str] = field(default_factory=dict)
    interval: float | None = None
    """Seconds from one row to the next, where known."""
    subject: str = ""
    """What was analysed, for the head of the report. The command puts the file's name here."""
    note_data: tuple[Note, ...] = ()
    """The notes of the analysis, which follow the reader's, each as kind, variables and numbers."""
    positions: Mapping[Name, tuple[float, ...]] = field(default_factory=dict)
    """(x, y, z) in metres, of the channels or regions that have a place."""
    descriptions: Mapping[Name, str] = field(default_factory=dict)
    """What each variable is, in the words of the tag sheet or of a row under the header."""

    def plot(self, kind: str | None = None) -> "Figure":
        """One of the report's figures, by name; by default the main one."""
        from rootward import views

        return views.plot(self, kind)

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page."""
        from rootward import views

        views.write_report(self, path)

    def export(self, path: PathLike) -> None:
        """Write the main table (.csv), all the tables (.json) or the graph (.graphml, .dot)."""
        from rootward import views

        views.export(self, path)

    def save(self, path: PathLike) -> None:
        """Write the whole result to one file, which `rootward.load` opens."""
        from rootward.results.storage import save

        save(self, path)

    def __repr__(self) -> str:
        from rootward import views

        return views.describe(self)


class Provenance(TypedDict):
    variables: tuple[Name, ...]
    notes: tuple[str, ...]
    note_data: tuple[Note, ...]
    units: Mapping[Name, str]
    interval: float | None
    positions: Mapping[Name, tuple[float, ...]]
    descriptions: Mapping[Name, str]


def provenance(panel: Panel, *notes: Note) -> Provenance:
    """The fields of a Finding that come from its data, with a method's own notes added."""
    record, notes = panel.record, (*panel.notes, *notes)
    return Provenance(
        variables=record.names,
        notes=(*record.notes, *sentences(notes, record.descriptions)),
        note_data=notes,
        units=dict(record.units),
        interval=record.interval,
        positions=dict(record.positions),
        descriptions=dict(record.descriptions),
    )
