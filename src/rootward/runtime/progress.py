"""Progress of long work, shown on standard error once it has lasted a moment."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

QUIET_SECONDS = 1.0
# A log file gets one line for a stage that takes this long, in place of a bar.
LOGGED_SECONDS = 3.0

# Only the outermost stage is drawn; the stages inside it and on other threads stay silent.
_drawing = threading.Lock()


def announce(message: str) -> None:
    """Tell the user something now, such as what a run is about to cost."""
    Console(stderr=True).print(message, markup=False, highlight=False, soft_wrap=True)


@contextmanager
def stage(label: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each of the `total` steps of a piece of work."""
    if not _drawing.acquire(blocking=False):
        yield lambda: None
        return
    display = _Display(label, total)
    try:
        yield display.advance
    finally:
        display.close()
        _drawing.release()


class _Display:
    def __init__(self, label: str, total: int | None) -> None:
        self.label, self.total, self.done = label, total, 0
        self.shown_at = time.monotonic()
        self.bar: Progress | None = None

    def advance(self) -> None:
        self.done += 1
        waited = time.monotonic() - self.shown_at
        if self.bar:
            self.bar.update(self.bar.task_ids[0], completed=self.done)
        elif waited > QUIET_SECONDS:
            self._show(waited)

    def _show(self, waited: float) -> None:
        console = Console(stderr=True)
        if console.is_terminal:
            columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
            self.bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
            self.bar.add_task(self.label, total=self.total, completed=self.done)
            self.bar.start()
        elif waited > LOGGED_SECONDS:
            announce(f"{self.label}: {self.done}" + (f" of {self.total}" if self.total else ""))
            self.shown_at = time.monotonic() + 4 * LOGGED_SECONDS

    def close(self) -> None:
        if self.bar:
            self.bar.stop()
