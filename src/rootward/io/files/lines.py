"""Lines of text, mended so that each is one row for the parser."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

_LONGEST_CELL = 100
"""In lines."""


def rows_of(
    lines: Iterable[str], delimiter: str, width: int, unclosed: list[int]
) -> Iterator[tuple[int, str, int]]:
    """Each row that is not blank: its line counted from 0, its text, and its number of cells.

    Columns set apart by spaces, for which `delimiter` is empty, come back with tabs between them.
    A cell in quotes may run over several lines, but not over other rows of `width` cells: that
    quote is a stray one, and `unclosed` gains its line.
    """
    mark = delimiter or "\t"
    start = f"(?:^|(?<=[{mark}]))"
    closed, opening = re.compile(rf'{start} *("(?:[^"]++|"")*+")'), re.compile(f'{start} *"')
    source = enumerate(line.rstrip("\r\n") for line in lines)
    ahead: deque[tuple[int, str]] = deque()

    def cells(line: str) -> int | None:
        bare = closed.sub("x", line)
        return None if opening.search(bare) else bare.count(mark) + 1

    def mended(number: int, line: str) -> str:
        ahead.extend(islice(source, _LONGEST_CELL - len(ahead)))
        whole, full = line, int(line.count(mark) + 1 >= width)
        for taken, (_, later) in enumerate(ahead, 1):
            whole += " " + later
            if later.count(mark) + 1 >= width:
                full += 1
            if full > 1:
                break
            if '"' in later and (count := cells(whole)):
                if count > width:
                    break
                for _ in range(taken):
                    ahead.popleft()
                return whole
        unclosed.append(number)
        bare = line.replace('"', "")
        return bare if bare.count(mark) < width else line + '"'

    while each := ahead.popleft() if ahead else next(source, None):
        number, line = each
        if not delimiter:
            line = line.strip().removeprefix("# ")
            line = mark.join(re.findall(r'"[^"]*"|\S+', line) if '"' in line else line.split())
        if '"' not in line:
            if line.strip(" \0\x1a"):
                yield number, line, line.count(mark) + 1
            continue
        if (count := cells(line)) is None:
            line = mended(number, line)
            count = cells(line) or 1
        # The parser takes a quote after a space for a letter.
        yield number, closed.sub(r"\1", line) if ' "' in line else line, count
