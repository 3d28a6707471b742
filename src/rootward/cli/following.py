"""A file that a logger is appending to, watched as it grows."""

import codecs
import json
import sys
import time
from collections import deque
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rootward.cli import jobs
from rootward.cli.options import Table
from rootward.runtime.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

    from rootward import Monitor

_SECONDS_BETWEEN_LOOKS = 0.5
# New lines are read after these many from the start and from just before, which show the layout.
_HEAD, _TAIL, _FEWEST_LINES = 60, 200, 5


class GrowingFile:
    def __init__(self, path: Path, reading: Table) -> None:
        self.path, self.reading = path, reading
        self._last: Any = None
        self._unread: list[bytes] = []
        self._restart()

    def new_rows(self) -> "pd.DataFrame | None":
        """The rows that have been written in full since the last call."""
        import pandas as pd

        if not (lines := self._new_lines()):
            return None
        known, self._unread = len(self._head) + len(self._tail), self._unread + lines
        if known + len(self._unread) < _FEWEST_LINES:
            return None
        try:
            frame = self._read([*self._head, *self._tail, *self._unread])
        except DataError:
            # A file that has just been opened may hold no more than its header.
            if known or len(self._unread) >= _HEAD:
                raise
            return None
        lines, self._unread = self._unread, []
        room = _HEAD - len(self._head)
        self._head += lines[:room]
        self._tail.extend(lines[room:])
        if not isinstance(frame.index, pd.DatetimeIndex):
            return frame.tail(len(lines)) if known else frame
        # In a long table, or an average, the newest row may have more to come.
        if "resample" in self.reading or (frame.iloc[-1].isna().any() and len(frame) < known / 2):
            frame = frame.iloc[:-1]
        frame = frame.dropna(how="all")
        frame = frame if self._last is None else frame[frame.index > self._last]
        self._last = frame.index[-1] if len(frame) else self._last
        return frame

    def _restart(self) -> None:
        self._position, self._opening = 0, b""
        self._head: list[bytes] = []
        self._unread = []
        self._tail: deque[bytes] = deque(maxlen=_TAIL)

    def _new_lines(self) -> list[bytes]:
        try:
            with self.path.open("rb") as file:
                # A logger that starts the file again has changed its opening, or its length.
                if (
                    file.read(len(self._opening)) != self._opening
                    or file.seek(0, 2) < self._position
                ):
                    self._restart()
                file.seek(self._position)
                added = file.read()
        except FileNotFoundError:
            if not self._position:
                raise
            return []
        end = b"\n\0" if (self._opening or added).startswith(codecs.BOM_UTF16_LE) else b"\n"
        *lines, unfinished = added.split(end)
        whole = added[: len(added) - len(unfinished)]
        self._opening += whole[: max(4096 - self._position, 0)]
        self._position += len(whole)
        return [line + end for line in lines if line.strip(b"\0\r \t")]

    def _read(self, lines: list[bytes]) -> "pd.DataFrame":
        text = BytesIO(b"".join(lines))
        text.name = self.path.name
        return jobs.read([text], self.reading).frame


def follow(monitor: "Monitor", path: Path, reading: Table, as_json: bool | None) -> None:
    """Print a line as each event starts and as it ends, until stopped."""
    from rootward.views import exports, terminal

    for event, ended in changes(monitor, _batches(GrowingFile(path, reading))):
        if as_json:
            print(json.dumps({"alarm": not ended, **exports.plain(event)}))
        else:
            terminal.show_alarm(event, ended=ended)
        sys.stdout.flush()


def changes(
    monitor: "Monitor", batches: Iterator["pd.DataFrame"]
) -> Iterator[tuple[dict[str, Any], bool]]:
    """Each event as it is first seen and when it is over, with whether it is over."""
    stream, announced = monitor.stream(), -1
    for rows in batches:
        update = stream.update(rows)
        for event in update.events.to_dict("records"):
            if event["start"] > announced:
                announced = event["start"]
                yield event, False
            if event["stop"] < stream.rows:
                yield event, True


def _batches(file: GrowingFile) -> Iterator["pd.DataFrame"]:
    while True:
        if (rows := file.new_rows()) is not None and len(rows):
            yield rows
        else:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
