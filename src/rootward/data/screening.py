"""From a Record to a Panel: learn a Preparation from it, or apply one that is already learnt."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from rootward.data.loops import Loop, loops_of, manual_spells
from rootward.data.panel import Panel
from rootward.data.periodic import without_hum, without_learnt_cycles, without_periodic
from rootward.data.preparation import Preparation, Role
from rootward.data.record import Name, Record
from rootward.data.redundancy import FEWEST_READINGS, row_blocks
from rootward.data.shutdowns import shutdown_rows
from rootward.data.spans import Span, rows_of
from rootward.data.sparse import APART, is_sparse
from rootward.data.stretches import part_of, trial_bounds
from rootward.data.survey import Relations, Tags, survey_relations, survey_tags
from rootward.data.survey_notes import (
    manual_notes,
    relation_notes,
    shutdown_notes,
    tag_notes,
    transform_notes,
)
from rootward.data.transforms import Transform, find_transforms, transformed
from rootward.data.wiring import possible_links
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.errors import DataError
from rootward.runtime.notes import Note, note
from rootward.runtime.parallel import single_threaded_blas
from rootward.text.notes import sentence
from rootward.text.phrases import quoted

# A tag with new readings on a smaller share of its rows, or on fewer rows, is an input.
_LEAST_FRESH, _FEWEST_FRESH = 0.04, 20
_DWARFED = 1e-3


@single_threaded_blas()
def prepare(
    record: Record,
    rows: Ints | None = None,
    *,
    exclude_rows: Sequence[Span] = (),
    remove_cycles: bool = True,
    running: bool = False,
) -> Panel:
    """Learn a Preparation from `rows` of the record, by default all, and give them under it.

    It sets aside what cannot be analysed, blanks drawn-in points, marks repeats and standardises.
    Where a cycle is itself the subject, `remove_cycles=False` keeps it. With `running`, shutdowns
    are left out.
    """
    notes = []
    if exclude_rows:
        excluded = _excluded(record, exclude_rows)
        rows = np.flatnonzero(~excluded) if rows is None else rows[~excluded[rows]]
        notes.append(note("excluded", rows=int(excluded.sum())))
        if not len(rows):
            raise DataError("exclude_rows leaves no rows. Exclude less.")
    part = _part(record, rows)
    check_rows(part, min(part.values.shape[1], 2))
    if running and (down := shutdown_rows(part)).any():
        notes += shutdown_notes(part, down)
        rows = np.flatnonzero(~down) if rows is None else rows[~down]
        part = _part(record, rows)
    given, manual = part.values, manual_spells(part)
    part, transforms, tags = surveyed(part, manual)
    notes += [*manual_notes(part, manual), *transform_notes(transforms), *tag_notes(part, tags)]
    _check_variables(part, tags.usable, notes)
    check_rows(part, len(tags.usable))
    relations = survey_relations(part, tags)
    notes += relation_notes(part, relations)
    _check_variables(part, relations.kept, notes)

    standardised = relations.standardised
    inputs = np.array([_is_input(standardised.values, tags, each) for each in relations.kept])
    samples = np.array([is_sampled(part, tags, each) for each in relations.kept])
    samples &= (~inputs & ~samples).any()
    inputs |= samples
    switches = np.array([_role(tags, each) == "on/off" for each in relations.kept])
    # With nothing else to model, on/off tags take equations too, so that a result has a system.
    only_switches = inputs.all()
    if only_switches:
        inputs = ~switches
    kinds: dict[Name, Role] = {it.variable: it.kind for it in transforms if it.kind != "log"}
    kinds |= {record.names[column]: "sample" for column in relations.kept[samples]}
    columns = relations.kept[np.argsort(inputs, kind="stable")]
    place = {column: position for position, column in enumerate(columns.tolist())}
    preparation = Preparation(
        variables=record.names,
        columns=columns,
        centre=standardised.centre[columns],
        scale=standardised.scale[columns],
        roles=tuple(
            _role(tags, column, kinds.get(record.names[column], "reading")) for column in place
        ),
        n_targets=int(np.count_nonzero(~inputs)),
        transforms=tuple(it for it in transforms if record.names.index(it.variable) in place),
        delayed_copies=tuple(
            (place[it.column], place[it.original], it.lag) for it in relations.delayed_copies
        ),
        allowed=_allowed(part, relations, columns),
    )
    values = _take_in_place(standardised.values, columns)
    _rescale_past_wild_readings(values, preparation)
    if unexplained := preparation.named(~preparation.having("on/off", "sample") & np.sort(inputs)):
        notes.append(note("inputs", unexplained))
    stale = _stale(values, tags, columns)
    if only_switches:
        stale[:, : preparation.n_targets] = False
    for loop, spell in manual.items():
        # An output set by hand still drives the process, and says nothing of the controller.
        if loop.op in place and preparation.roles[at := place[loop.op]] != "totaliser":
            values[spell, at] = (
                given[spell, loop.op] - preparation.centre[at]
            ) / preparation.scale[at]
            stale[spell, at] = ~np.isnan(values[spell, at])
    notes += _plant_notes(record, preparation, values, stale)
    panel = _panel(record, rows, part, preparation, values, stale, notes)
    return without_periodic(panel) if remove_cycles else panel


def surveyed(
    record: Record, manual: dict[Loop, Bools]
) -> tuple[Record, tuple[Transform, ...], Tags]:
    """The record as it is analysed, its transforms, and what each tag shows.

    In manual an output stands still and a set point may track, which are not their habits.
    """
    values = record.values.copy() if manual else record.values
    for loop, rows in manual.items():
        for column in {loop.sp, loop.op} - {None}:
            values[rows, column] = np.nan
    record = replace(record, values=values)
    transforms = find_transforms(record)
    record = transformed(record, transforms)
    tags = survey_tags(record)
    for mode in (loop.mode for loop in loops_of(record) if loop.mode is not None):
        tags.defects[mode] = "mode"
    return record, transforms, tags


def is_sampled(record: Record, tags: Tags, column: int) -> bool:
    """Whether a tag is a sparse sample, with blanks, repeats or drawn lines between its values."""
    repeats, lines = tags.repeats.get(column), tags.blanked.get(column)
    tag = record.tags.get(record.names[column])
    if not (repeats or tags.gaps[column]) or (repeats and repeats.habit == "on/off"):
        return False
    read = ~np.isnan(record.values[:, column]) & (True if lines is None else ~lines.drawn)
    if tag and tag.role:
        fresh = read if repeats is None else read & ~repeats.stale
        return tag.role == "lab" and bool(fresh.mean() < 0.5)
    return is_sparse(read) or (repeats is not None and repeats.hold >= APART)


def _allowed(record: Record, relations: Relations, columns: Ints) -> Bools | None:
    kept = np.isin(range(len(record.names)), [*columns, *(it.column for it in relations.copies)])
    if (allowed := possible_links(record, kept)) is None:
        return None
    # A tag stands also for its copies, as a master's output does for its slave's set point.
    for copy in relations.copies:
        allowed[copy.original] |= allowed[copy.column]
        allowed[:, copy.original] |= allowed[:, copy.column]
    return allowed[np.ix_(columns, columns)]


def _plant_notes(
    record: Record, preparation: Preparation, values: Floats, stale: Bools
) -> Iterator[Note]:
    if loops := loops_of(record):
        yield note("loops", loops=[loop.name for loop in loops])
    if (allowed := preparation.allowed) is not None and not allowed.all():
        yield note("ruled out", links=int((~allowed).sum()), pairs=allowed.size - len(allowed))
    if sampled := [at for at in preparation.input_order if preparation.roles[at] == "sample"]:
        counts = (~np.isnan(values[:, sampled]) & ~stale[:, sampled]).sum(axis=0)
        yield note("samples", preparation.named(np.array(sampled)), counts=counts.tolist())


def apply(
    preparation: Preparation, record: Record, rows: Ints | None = None, *, survey: bool = False
) -> Panel:
    """Other rows of the same variables, with the columns, scales and roles that were learnt.

    With `survey`, failed sensors and hum are looked for in them, as they were in the learnt rows.
    """
    if missing := [name for name in preparation.names if name not in record.names]:
        raise DataError(f"The data lacks {quoted(missing)}. Give the same variables as before.")
    columns = np.array([record.names.index(name) for name in preparation.names])
    preparation = replace(preparation, variables=record.names, columns=columns)
    part = transformed(_part(record, rows), preparation.transforms)
    values = (part.values.take(columns, axis=1) - preparation.centre) / preparation.scale
    stale, notes = np.zeros(values.shape, dtype=bool), []
    if survey:
        tags = survey_tags(replace(part, values=values, names=preparation.names))
        for variable, blank in tags.blanks():
            values[blank, variable] = np.nan
        values[:, [at for at in tags.defects if preparation.roles[at] == "reading"]] = np.nan
        stale = _stale(values, tags, np.arange(len(columns)))
        notes = tag_notes(replace(part, names=preparation.names), tags)
    if len(
        repeating := np.flatnonzero(preparation.having("held", "on/off", "set point", "sample"))
    ):
        last = pd.DataFrame(values[:, repeating]).ffill().shift().to_numpy()
        stale[:, repeating] = values[:, repeating] == last
        stale[part.bounds[:-1, None], repeating] = False
    panel = _panel(record, rows, part, preparation, values, stale, notes)
    return without_learnt_cycles(without_hum(panel) if survey else panel)


def _excluded(record: Record, spans: Sequence[Span]) -> Bools:
    excluded = np.zeros(len(record.values), dtype=bool)
    for span in spans:
        excluded[rows_of(record, span, "exclude_rows")] = True
    return excluded


def _part(record: Record, rows: Ints | None) -> Record:
    return record if rows is None or len(rows) == len(record.values) else part_of(record, rows)


def _panel(
    record: Record,
    rows: Ints | None,
    part: Record,
    preparation: Preparation,
    values: Floats,
    stale: Bools,
    notes: list[Note],
) -> Panel:
    inputs = values[:, preparation.n_targets :]
    if (gaps := np.isnan(inputs)).any():
        inputs[:] = pd.DataFrame(inputs).ffill().bfill().fillna(0.0)
        stale[:, preparation.n_targets :] |= gaps
    return Panel(
        record=record,
        preparation=preparation,
        rows=np.arange(len(values)) if rows is None else rows,
        values=values,
        stale=stale,
        bounds=part.bounds,
        trials=trial_bounds(part),
        notes=tuple(notes),
    )


def _role(tags: Tags, column: int, otherwise: Role = "reading") -> Role:
    repeats = tags.repeats.get(column)
    return otherwise if otherwise != "reading" else (repeats and repeats.habit) or "reading"


def _is_input(values: Floats, tags: Tags, column: int) -> bool:
    if column not in tags.repeats:
        return False
    known = ~np.isnan(values[:, column])
    fresh = values[known & ~tags.repeats[column].stale, column]
    return len(fresh) < max(_LEAST_FRESH * known.sum(), _FEWEST_FRESH) or len(np.unique(fresh)) <= 3


def _stale(values: Floats, tags: Tags, columns: Ints) -> Bools:
    stale = np.zeros(values.shape, dtype=bool)
    if marked := [at for at, column in enumerate(columns.tolist()) if column in tags.repeats]:
        for rows in row_blocks(values):
            marks = np.array([tags.repeats[columns[at]].stale[rows] for at in marked])
            stale[rows, marked] = marks.T
            stale[rows] &= ~np.isnan(values[rows])
    return stale


def _rescale_past_wild_readings(values: Floats, preparation: Preparation) -> None:
    """Where a few readings make nearly all of a variable's variance, scale it by the others."""
    sample = np.sort(values[:: 1 + len(values) // 500], axis=0)
    count, variables = np.count_nonzero(~np.isnan(sample), axis=0), np.arange(sample.shape[1])
    low, high = sample[count // 20, variables], sample[count - 1 - count // 20, variables]
    for at in np.flatnonzero((low < high) & (high - low < _DWARFED)):
        values[:, at] = (values[:, at] - low[at]) / (high[at] - low[at])
        preparation.centre[at] += low[at] * preparation.scale[at]
        preparation.scale[at] *= high[at] - low[at]


def _check_variables(record: Record, usable: Ints, notes: list[Note]) -> None:
    if len(usable) < 2:
        left = f"only {record.names[usable[0]]} is" if len(usable) else "none is"
        raise DataError(
            " ".join([f"Links need two variables, and {left} usable.", *map(sentence, notes)])
            + " Give at least two columns of numbers that vary, with time running down the rows."
        )


def check_rows(record: Record, variables: int) -> None:
    """Refuse a record that cannot support even one lag of `variables` variables."""
    rows, columns = record.values.shape
    stretches = int(np.count_nonzero(np.diff(record.bounds)))
    needed = max(variables + 2, FEWEST_READINGS - 1) + max(stretches, 1)
    if rows >= needed:
        return
    if rows < FEWEST_READINGS:
        variables, needed = columns, max(needed, columns + 2 + stretches)
    transposed = columns > rows / max(stretches, 1)
    raise DataError(
        f"{rows:,} rows{f' in {stretches:,} trials' if stretches > 1 else ''} are too few for"
        f" {variables:,} variables: at least {needed:,} are needed."
        + (" If time runs along the columns, transpose the data." if transposed else "")
        + " Give a longer record, or choose fewer variables with columns=."
    )


def _take_in_place(values: Floats, columns: Ints) -> Floats:
    """values[:, columns], written over `values` so that a long record is not copied again."""
    taken = values.reshape(-1)[: len(values) * len(columns)].reshape(len(values), len(columns))
    for rows in row_blocks(values):
        taken[rows] = values[rows].take(columns, axis=1)
    return taken
