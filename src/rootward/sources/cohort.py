"""Who the trials came from: the design of a study, and each subject's own sources."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from rootward.data.record import Record
from rootward.data.stretches import bounds_within, trial_bounds
from rootward.io.anatomy import opened_forward
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.errors import DataError
from rootward.runtime.notes import Note, note
from rootward.sources.projection import Projection, Space
from rootward.text.phrases import counted, quoted

Covariates: TypeAlias = pd.DataFrame | pd.Series | Mapping[str, Any]


def per_trial(option: str, values: Iterable[Hashable], count: int) -> tuple[Ints, pd.Index]:
    """Each of `count` trials' place among the sorted values, and those values."""
    given = list(values) if isinstance(values, Iterable) else [values]
    if not all(isinstance(value, Hashable) for value in given):
        raise DataError(
            f"{option} holds arrays or lists. Pass the trials of both kinds together as the data, "
            f"and a name or number for each trial as {option}."
        )
    codes, kinds = pd.factorize(pd.Series(given), sort=True)
    if len(codes) != count or (codes < 0).any():
        raise DataError(
            f"{option} has {(codes >= 0).sum():,} values, and the data have {count:,} "
            "trials. Give one value for each trial, in order."
        )
    return codes, kinds


@dataclass(frozen=True, eq=False)
class Cohort:
    names: pd.Index
    """Every subject."""
    owners: Ints
    """The subject of each trial."""
    paired: bool
    cells: Ints
    """(cell, 2): the subject and the label of each fit. Paired cells are side by side."""
    notes: tuple[Note, ...]

    @classmethod
    def of(cls, names: pd.Index, owners: Ints, labels: Ints, usable: Bools) -> Self:
        """From the (subject, label) cells that are `usable`."""
        given = np.zeros(usable.shape, dtype=bool)
        given[owners, labels] = True
        paired = bool(given.all(axis=1).any())
        kept = usable & given
        kept &= kept.all(axis=1, keepdims=True) if paired else True
        if (least := int(kept.sum(axis=0).min())) < 2:
            which = "with enough rows under both labels" if paired else "in the smaller group"
            raise DataError(
                f"subjects has {counted(least, 'subject')} {which}, and a test of the population "
                "needs at least two. To test these trials alone, leave subjects out."
            )
        left = names[~kept.any(axis=1)].tolist()
        notes = (note("subjects left out", subjects=list(map(str, left))),) if left else ()
        return cls(names, owners, paired, np.argwhere(kept), notes)

    @property
    def subjects(self) -> Ints:
        return np.unique(self.cells[:, 0])

    def covariates(self, given: Covariates | None) -> tuple[Floats, list[str]]:
        """(subject, term) numbers and their names. A covariate in words gives a term a level."""
        if given is None:
            return np.empty((len(self.subjects), 0)), []
        table = self._by_subject(given)
        for name in table.columns[table.isna().any()]:
            lacking = quoted(table.index[table[name].isna()])
            raise DataError(f"The covariate {name!r} has no value for {lacking}. Give every one.")
        terms = pd.get_dummies(table.infer_objects(), prefix_sep=": ", drop_first=True).astype(
            float
        )
        values = terms.to_numpy()
        fixed = [np.ones(len(values))] if self.paired else list(np.eye(2)[self.cells[:, 1]].T)
        design = np.column_stack([*fixed, values / np.maximum(np.abs(values).max(0), 1e-300)])
        if not np.isfinite(design).all() or not (
            np.linalg.matrix_rank(design) == design.shape[1] < len(design) - 1
        ):
            raise DataError(
                f"The covariates {quoted(terms.columns)} cannot be told from each other or from "
                f"the labels in {len(design)} subjects. Use fewer, each finite and not constant."
            )
        return values, list(map(str, terms.columns))

    def _by_subject(self, given: Covariates) -> pd.DataFrame:
        try:
            table = pd.DataFrame(given)
        except ValueError as error:
            raise DataError("covariates is no table. Give a frame with a row a subject.") from error
        wanted = self.names[self.subjects]
        named = (
            table.index.is_unique
            and len(table) == len(self.names)
            and wanted.isin(table.index).all()
        )
        if len(table) == len(self.owners) and not named:
            groups = table.groupby(self.names[self.owners].to_numpy())
            if len(varying := table.columns[groups.nunique().max() > 1]):
                raise DataError(f"{quoted(varying)} varies within a subject. Give one value each.")
            table = groups.first()
        if not table.index.is_unique or not wanted.isin(table.index).all():
            raise DataError(
                f"covariates must have one row for each trial, or one for each subject under its "
                f"name: {quoted(wanted)}. Its index holds {quoted(table.index)}."
            )
        return table.loc[wanted]


def by_subject(
    space: Space, record: Record, names: pd.Index, owners: Ints
) -> tuple[Record, Projection | None]:
    """Each subject's trials through filters of their own, which are the same under both labels."""
    if space.forward is None and space.regions is None:
        return record, None
    owner_of_row = owners.repeat(np.diff(trial_bounds(record)))
    first, values = None, np.empty((0, 0))
    for subject, name in enumerate(names):
        rows = np.flatnonzero(owner_of_row == subject)
        own = replace(record, values=record.values[rows], bounds=bounds_within(rows, record.bounds))
        projection = replace(space, forward=_own_forward(space.forward, name)).learnt(own)
        assert projection is not None
        projected = projection.of(own)
        if first is None:
            first, values = (
                (projection, projected),
                np.empty((len(owner_of_row), len(projected.names))),
            )
            space = replace(space, components=max(map(len, projection.regions.values())))
        if projected.names != first[1].names:
            raise DataError(
                f"Subjects {names[0]!r} and {name!r} give different regions or components. "
                "Use the same source space for all, or fewer components=."
            )
        values[rows] = projected.values / np.maximum(np.nanstd(projected.values, axis=0), 1e-300)
    assert first is not None
    return replace(first[1], values=values, bounds=record.bounds, units={}), first[0]


def _own_forward(forward: Any, subject: Hashable) -> Any:
    if not isinstance(forward, Mapping) or "sol" in forward:
        return forward
    if subject not in forward:
        raise DataError(f"forward has none for the subject {subject!r}. Give one for each.")
    return opened_forward(forward[subject])
