"""Numbers from the cells of a column, however their locale writes them."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rootward.runtime.arrays import Floats
from rootward.runtime.errors import DataError

NUMBER = "([-+−(] ?)?[.,]?[0-9][0-9.,'’ \u00a0\u202f]*([eE][-+−]?[0-9]+)?[-)]?%?"
"""A number in any locale: grouped, with either decimal mark, its sign before, after or around."""
STATUS = (
    r"(?i)[-+]?(nan|inf|infinity)|na|n/a|null|none|#\S+|[-?*.]+|\[-\d+\].*|bad\b.*"
    r"|no (good )?data.*|(out of|over|under) ?range|scan off|pt created|configure"
    r"|.*\b(timeout|fail|failed|error|shut|shutdown|missing|invalid)\b.*"
)
"""What historians, databases and spreadsheets write in place of a reading."""

_PLAIN = r"^[-+]?(\d+[{0}]?\d*|[{0}]\d+)([eE][-+]?\d+)?$"
_WITH_UNIT = re.compile(r"[-+−]?\d[\d.,]*\s?([^\d\s.,:)\\-][^\s\\]{0,8})")
# Only a decimal mark can stand so; 1,234 and 1.234 could be either.
_DECIMAL = (
    r"^\D*0?{0}\d+\D*$|{0}(\d{{1,2}}|\d{{4,}})(\D*|[eE].*)$|(\d{{4}}|[^\d{1}+−(-]\d{{3}}){0}\d+\D*$"
)
_GROUPED = r"^\D*[1-9]\d{{0,2}}({0}\d{{3}}){{2,}}\D*$"
ON = r"(?i)true|on|open(ed)?|yes|run(ning)?|start(ed)?|auto(matic)?|active|enabled|alarm|ein"
OFF = r"(?i)false|off|closed?|no|stop(ped)?|man(ual)?|inactive|disabled|idle|aus"
_CLOSED_LOOP = r"aut(o|omatic)?|[rb]?cas(c|cade)?|remote|rsp"
_OPEN_LOOP = r"i?man(ual)?|lo|rout|track(ing)?|hand|oos"
FAULT = r"(?i)fail(ed)?|error|shut(down)?"
"""Status words that may also be one of the two states of a tag."""
# A valve is on its way between its two states for at most this share of the rows.
_MOST_BETWEEN = 0.1
_SAMPLE = 2000


@dataclass(frozen=True)
class Parsed:
    values: Floats
    words: Counter[str] = field(default_factory=Counter)
    """The text that stood in place of a number, and is now a gap."""
    unit: str | None = None
    """The unit that comes with the number in each cell."""
    switch: dict[str, int] | None = None
    """The words of an on/off column, and the number for each."""


def decimal_mark(cells: list[str]) -> str | None:
    """The decimal mark that these cells show, if they show one."""
    if not cells:
        return None
    text = pa.array(cells, pa.large_string())
    text = text.filter(pc.match_substring_regex(text, f"^{NUMBER}$"))

    def shown(mark: str, other: str) -> int:
        pattern = _DECIMAL.format(f"[{mark}]", mark) + "|" + _GROUPED.format(f"[{other}]")
        dotted_date = pc.match_substring_regex(text, r"^\d+\.\d\d?\.\d")
        found = pc.and_not(pc.match_substring_regex(text, pattern), dotted_date)
        return int(pc.sum(found, min_count=0).as_py())

    points, commas = shown(".", ","), shown(",", ".")
    return None if points == commas else "." if points > commas else ","


def text_sample(column: pd.Series, size: int) -> list[str]:
    """Some of a column's text cells, from all along it."""
    if column.dtype.kind not in "OU":
        return []
    cells = column.dropna() if column.hasnans else column
    cells = cells.take(range(0, len(cells), len(cells) // size + 1)).tolist()
    return [text for cell in cells if isinstance(cell, str) and (text := cell.strip())]


def parse_numbers(column: pd.Series, name: object, decimal: str | None) -> Parsed | None:
    """The column as numbers, or None if it is text. `decimal` settles 1,234 and 1.234."""
    if column.dtype.kind == "c":
        raise DataError(f"{name!r} is complex. Pass its real part or its magnitude.")
    if column.dtype.kind in "mM":
        return None
    if column.dtype.kind in "biuf" and not isinstance(column.dtype, pd.CategoricalDtype):
        return Parsed(column.to_numpy(dtype=float, na_value=np.nan))
    if isinstance(column.dtype, pd.StringDtype):
        return _from_text(column, name, decimal)
    # Cells of several types, as in a workbook: true numbers owe nothing to the decimal mark.
    cells = column.to_numpy(dtype=object)
    is_text = np.fromiter((isinstance(cell, str) for cell in cells), bool, len(cells))
    try:
        values = np.array(pd.to_numeric(np.where(is_text, None, cells), errors="coerce"), float)
    except (OverflowError, TypeError) as error:
        raise DataError(f"{name!r} has a cell that is no reading ({error}). Give NaN.") from error
    known = int(np.isfinite(values).sum())
    if not is_text.any():
        return Parsed(values) if known or column.isna().all() else None
    parsed = _from_text(pd.Series(cells[is_text], dtype="string"), name, decimal, known)
    if parsed is None:
        return None
    values[is_text] = parsed.values
    return replace(parsed, values=values)


def _from_text(
    column: pd.Series, name: object, decimal: str | None, known: int = 0
) -> Parsed | None:
    text = pc.utf8_trim_whitespace(pa.chunked_array(pa.array(column, pa.large_string())))
    sample = text_sample(column, _SAMPLE)
    if unit := _shared_currency(sample):
        sample = [cell.replace(unit, "").strip() for cell in sample]
        text = pc.replace_substring_regex(text, rf"\Q{unit}\E\pZ?", "")
    elif unit := _shared_unit(sample):
        sample = [cell.removesuffix(unit).strip() for cell in sample]
        text = pc.replace_substring_regex(text, rf"(\d)[\pZ]?\Q{unit}\E$", r"\1")
    mark = decimal_mark(sample) or decimal
    values = np.full(len(column), np.nan)
    # Status words leave most cells plain, and those need only a cast.
    cells = text if mark != "," else pc.replace_substring(text, ",", ".")
    plain = pc.fill_null(pc.match_substring_regex(text, _PLAIN.format(mark or ".")), False)
    values[np.asarray(plain)] = pc.cast(cells.filter(plain), pa.float64())
    rest = np.flatnonzero(pc.and_not(pc.fill_null(pc.not_equal(text, ""), False), plain))
    odd = text.take(rest).combine_chunks().dictionary_encode()
    spellings, which = pc.utf8_normalize(odd.dictionary, "NFKC"), odd.indices.to_numpy()
    read = _localised(spellings, mark, name)
    values[rest] = read[which]

    labels = pd.Index(spellings.to_pandas())
    words = pd.Series(np.bincount(which), labels)[np.isnan(read)].groupby(level=0, sort=False).sum()
    unknown = words[~words.index.str.fullmatch(STATUS)]
    numbers = values[np.isfinite(values)]
    if known + len(numbers) >= unknown.sum() or known + len(np.unique(numbers)) > 2 * len(unknown):
        return Parsed(values, Counter(words.to_dict()), unit)
    states = _states(words, len(column))
    if states is None:
        return None
    state = np.full(len(column), np.nan)
    state[rest] = np.array([states.get(label.lower(), np.nan) for label in labels])[which]
    if len(state) > 1 and np.mean(np.abs(np.diff(state)) == 1) > 0.9:
        return None  # Words that take turns label the rows.
    spelt = dict(zip(words.index.str.lower(), words.index, strict=True))
    meaning = {spelt[word]: number for word, number in states.items()}
    gaps = Counter(words[~words.index.str.lower().isin(states)].to_dict())
    return Parsed(np.where(np.isnan(state), values, state), gaps, switch=meaning)


def _states(words: pd.Series, rows: int) -> dict[str, int] | None:
    """The words of an on/off tag as 0 and 1, given how often each word of its column comes."""
    counts = words.groupby(words.index.str.lower()).sum().sort_values(ascending=False)
    plain = counts[~counts.index.str.fullmatch(STATUS)]
    closed, opened = (plain.index.str.fullmatch(each) for each in (_CLOSED_LOOP, _OPEN_LOOP))
    if closed.any() and (closed | opened).all() and (opened.any() or len(plain) == 1):
        # A controller has many modes, and what matters is whether it is in control.
        return dict(
            sorted(zip(plain.index, closed.astype(int).tolist(), strict=True), key=lambda it: it[1])
        )
    if len(plain) == 1:
        plain = pd.concat([plain, counts[counts.index.str.fullmatch(FAULT)]])
    off, on = (list(plain.index[plain.index.str.fullmatch(each)]) for each in (OFF, ON))
    pair = [off[0], on[0]] if off and on else sorted(plain.index[:2])
    if plain.drop(pair).sum() > _MOST_BETWEEN * plain.sum():
        return None
    if len(pair) == 1:
        return {pair[0]: 1 if on else 0} if on or off else None
    if not (off and on) and (plain.sum() < rows / 2 or plain[pair].max() < 3):
        return None
    # Otherwise the order of the alphabet decides, so that all files agree.
    if pair[0] in on or pair[1] in off:
        pair.reverse()
    return {pair[0]: 0, pair[1]: 1}


def _shared_currency(cells: list[str]) -> str | None:
    """The sign of a column written as $12.50, -$3.10 and so on."""
    signs = [match[1] for cell in cells if (match := re.match(r"[-(]?([$€£¥])\s?-?\d", cell))]
    return signs[0] if len(set(signs)) == 1 and 2 * len(signs) > len(cells) else None


def _shared_unit(cells: list[str]) -> str | None:
    """The unit of a column written as 12.5 kg, 13.1 kg and so on."""
    cells = cells[:: len(cells) // 100 + 1]
    found = (
        _WITH_UNIT.fullmatch(cell) for cell in cells if not re.fullmatch(_PLAIN.format(".,"), cell)
    )
    # 3A or 2nd is a label. A measurement has a decimal mark, or a space before its unit.
    matches = [match for match in found if match]
    units = {match[1] for match in matches}
    measured = any(re.search(r"[.,%\s]", match[0]) for match in matches)
    return units.pop() if measured and len(units) == 1 and 2 * len(matches) > len(cells) else None


def _localised(text: Any, mark: str | None, name: object) -> Floats:
    """Numbers with grouped digits, a decimal comma or an odd sign; NaN for other text."""
    values = np.full(len(text), np.nan)
    group = r"[. '’]" if mark == "," else r"[, '’]"
    digits = rf"(\d*|\d{{1,3}}({group}\d{{2,3}})*{group}\d{{3}})([{mark or '.'}]\d*)?"
    numeric = np.array(pc.match_substring_regex(text, f"^{NUMBER}$"))
    numeric &= np.asarray(pc.match_substring_regex(text, rf"^([-+−(] ?)?{digits}([eE].*)?[-)]?%?$"))
    text = text.filter(numeric)
    if mark is None and len(doubtful := text.filter(pc.match_substring(text, ","))):
        raise DataError(
            f"{name!r} holds {doubtful[0].as_py()!r}, where the comma could mark decimals or "
            "thousands. Say which mark is the decimal one: decimal=',' or decimal='.'."
        )
    negative = np.asarray(pc.match_substring_regex(text, r"^[-−(]|-%?$"))
    text = pc.replace_substring_regex(text, rf"^[-+−(]|[-)]?%?$|{group}", "")
    text = pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-")
    values[numeric] = np.where(negative, -1, 1) * np.asarray(pc.cast(text, pa.float64()))
    return values
