"""A diagnosis together with the graph of the whole record."""

from dataclasses import dataclass, fields
from typing import Self

from rootward.results.diagnosis import Diagnosis
from rootward.results.graph import Result


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Investigation(Diagnosis):
    """Its report names the cause, and goes on to the modes and links of `graph`."""

    graph: Result

    @classmethod
    def of(cls, found: Diagnosis, graph: Result, subject: str) -> Self:
        parts = {it.name: getattr(found, it.name) for it in fields(found)}
        parts |= {"notes": tuple(dict.fromkeys(found.notes + graph.notes)), "subject": subject}
        parts["note_data"] += tuple(it for it in graph.note_data if it not in found.note_data)
        return cls(**parts, graph=graph)
