"""A tag sheet, read and laid over a Record."""

import csv
import io
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Self

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from rootward.data.record import Name, Record, unknown_name
from rootward.data.tags import ENDINGS, ROLES, Tag, named_part
from rootward.io.files import workbooks
from rootward.io.files.unpacking import unpacked
from rootward.io.tables.columns import tidy
from rootward.io.tables.times import words
from rootward.runtime.errors import DataError
from rootward.runtime.files import expanded
from rootward.text.phrases import counted, in_brief, quoted

_HEADINGS = {
    "tag": r"tag|tag ?name|name|variable|point|signal",
    "description": r"(tag )?desc(ription|riptor)?",
    "unit": r"(eng(ineering)? ?)?units?|uom",
    "role": "role",
    "loop": "loop",
    "area": "area",
    "upstream": "upstream",
}
_ROLES = {role: role for role in ROLES} | ENDINGS | {"set point": "sp", "setpoint": "sp"}
_ROLES |= {"output": "op", "totaliser": "counter", "totalizer": "counter", "": ""}
_PARTS = {"sp": "set point", "op": "output", "mode": "mode"}
_FORM = f"a column of tags, and any of: {', '.join(list(_HEADINGS)[1:])}"


class Row(NamedTuple):
    tag: str
    description: str = ""
    unit: str = ""
    role: str = ""
    loop: str = ""
    area: str = ""
    upstream: str = ""


@dataclass(frozen=True, eq=False)
class Sheet:
    rows: dict[str, Row]
    """By the tag in lower case, as systems differ in that."""

    @classmethod
    def of(cls, given: Any) -> Self:
        """From a path, a frame, or a mapping from each tag to its description or its fields."""
        if isinstance(given, cls):
            return given
        rows: dict[str, Row] = {}
        for row in _rows(_cells(given)):
            if row.role.lower() not in _ROLES:
                raise DataError(
                    f"The tag sheet gives {row.tag!r} the role {row.role!r}. "
                    f"Use one of {', '.join(ROLES)}, or leave it blank."
                )
            row = row._replace(role=_ROLES[row.role.lower()])
            if rows.setdefault(row.tag.casefold(), row)[1:] != row[1:]:
                raise DataError(f"The tag sheet has two rows for {row.tag!r}. Keep one.")
        return cls(rows)

    def over(self, record: Record) -> Record:
        """The record with what the sheet says of its tags. The sheet may cover a whole plant."""
        rows = {name: row for name in record.names if (row := self._row_for(name))}
        if not rows:
            listed = (row.tag for row in self.rows.values())
            raise DataError(
                f"The tag sheet names none of the variables. It has {quoted(listed)}, and the data "
                f"has {quoted(record.names)}. Spell them alike."
            )
        unlisted = [name for name in record.names if name not in rows]
        rows |= {name: Row(tidy(name)) for name in unlisted}
        flow = _Flow([*self.rows.values(), *rows.values()])
        tags = {
            name: Tag(row.role, row.loop, row.area, _places(row), flow.upstream_of(row))
            for name, row in rows.items()
        }
        note = f"The tag sheet has no row for {counted(len(unlisted), 'tag')}: {quoted(unlisted)}."
        return replace(
            record,
            tags=tags,
            units={**record.units, **{name: it.unit for name, it in rows.items() if it.unit}},
            descriptions={
                **record.descriptions,
                **{name: it.description for name, it in rows.items() if it.description},
            },
            notes=(*record.notes, *([note] if unlisted and note not in record.notes else [])),
        )

    def _row_for(self, name: Name) -> Row | None:
        """A row for FC101 serves FC101.PV, FC101.SP and the rest."""
        bare = re.sub(r" ?[(\[][^()\[\]]*[)\]]$", "", tidy(name))
        if row := self.rows.get(tidy(name).casefold()) or self.rows.get(bare.casefold()):
            return row
        loop, role = named_part(tidy(name))
        if not (row := self.rows.get(loop.casefold())):
            return None
        part = row.description and _PARTS.get(role)
        return row._replace(
            tag=bare,
            description=f"{row.description}, {part}" if part else row.description,
            unit=row.unit if role in ("pv", "sp") else "",
            role=row.role or role if role == "pv" else role,
            loop=row.loop or loop,
        )


def _places(row: Row) -> frozenset[str]:
    names = row.tag, row.loop, row.area, named_part(row.tag)[0]
    return frozenset(name.casefold() for name in names if name)


class _Flow:
    """What lies upstream of what, through tags that the data may lack."""

    def __init__(self, rows: Iterable[Row]) -> None:
        rows = list(dict.fromkeys(rows))
        self._known = frozenset().union(*map(_places, rows))
        areas = {row.area.casefold() for row in rows}
        # An area that one tag names lies upstream of that tag's whole area.
        self._of_area: dict[str, set[str]] = defaultdict(set)
        for row in (row for row in rows if row.area):
            self._of_area[row.area.casefold()] |= self._named(row) & areas
        self._next: dict[str, set[str]] = defaultdict(set)
        for row in rows:
            for place in _places(row):
                self._next[place] |= self._just_above(row)
        self._all_above = cache(self._reached)

    def upstream_of(self, row: Row) -> frozenset[str]:
        return self._all_above(self._just_above(row))

    def _named(self, row: Row) -> frozenset[str]:
        whole = row.upstream.casefold()
        names = {whole} if whole in self._known else set(re.split(r" *[,;|] *", whole)) - {""}
        for name in names - self._known:
            kind = "a tag, loop or area of the sheet"
            raise unknown_name(
                f"In the tag sheet, upstream of {row.tag!r}", name, self._known, kind
            )
        return frozenset(names) - _places(row)

    def _just_above(self, row: Row) -> frozenset[str]:
        return self._named(row) | self._of_area.get(row.area.casefold(), set())

    def _reached(self, first: frozenset[str]) -> frozenset[str]:
        found, latest = set(first), set(first)
        while latest:
            latest = set().union(*(self._next[place] for place in latest)) - found
            found |= latest
        return frozenset(found)


def _cells(given: Any) -> list[list[Any]]:
    if isinstance(given, str | os.PathLike):
        try:
            return _file_cells(expanded(given))
        except (OSError, csv.Error, CalamineError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or error
            raise DataError(
                f"Cannot read the tag sheet {str(given)!r}: {cause}. Give a CSV file or a workbook."
            ) from error
    if isinstance(given, Mapping):
        fields = [it if isinstance(it, Mapping) else {"description": it} for it in given.values()]
        given = pd.DataFrame(fields, index=pd.Index(list(given), name="tag"))
    if not isinstance(given, pd.DataFrame):
        raise DataError(f"tags is a {type(given).__name__}. Give a file or a frame with {_FORM}.")
    if not isinstance(given.index, pd.RangeIndex):
        given = given.reset_index(allow_duplicates=True)
    return [list(given.columns), *given.to_numpy(dtype=object).tolist()]


def _file_cells(path: Path) -> list[list[Any]]:
    if path.name.lower().endswith(workbooks.SUFFIXES):
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            sheets = (
                book.get_sheet_by_name(name, load_merged_cells=False).to_python()
                for name in book.sheet_names
            )
            return max(sheets, key=lambda rows: max(map(_merit, rows[:20]), default=0))
    with TemporaryDirectory(prefix="rootward-") as folder:
        text = unpacked(path, None, Path(folder), []).path.read_text("utf-8-sig")
    tables = (list(csv.reader(io.StringIO(text), delimiter=mark)) for mark in ",;\t")
    return max(tables, key=lambda rows: max(map(_merit, rows[:20]), default=0))


def _fields(heading: list[Any]) -> dict[str, int]:
    """The column of each field that a row of headings names."""
    return {
        field: at
        for at, cell in reversed(list(enumerate(heading)))
        for field, pattern in _HEADINGS.items()
        if re.fullmatch(pattern, words(tidy(cell)))
    }


def _merit(heading: list[Any]) -> int:
    return len(_fields(heading))


def _rows(cells: list[list[Any]]) -> list[Row]:
    """Titles may stand above the headings. With no heading for them, the tags come first."""
    top = max(range(min(len(cells), 20)), key=lambda at: _merit(cells[at]), default=0)
    fields = _fields(cells[top]) if cells else {}
    if not fields.keys() - {"tag"} or ("tag" not in fields and 0 in fields.values()):
        has = in_brief(map(tidy, cells[top])) if cells else "nothing"
        raise DataError(f"The tag sheet is headed {has}. Give it {_FORM}.")
    fields.setdefault("tag", 0)
    rows = (
        Row(**{name: _text(line[at]) if at < len(line) else "" for name, at in fields.items()})
        for line in cells[top + 1 :]
    )
    return [row for row in rows if row.tag]


def _text(cell: Any) -> str:
    if isinstance(cell, list | tuple | set):
        return ";".join(map(_text, cell))
    return "" if pd.isna(cell) is True else tidy(cell)
