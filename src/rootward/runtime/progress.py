"""Progress of long work, shown on standard error once it has lasted a moment."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from rich.text import Text

QUIET_SECONDS = 1.0
# In place of a bar, a log file gets a line after this long, and then one now and again.
LOGGED_SECONDS, LOGGED_EVERY = 3.0, 15.0

# Only the outermost stage is drawn. Those inside it, or on other threads, just show that it lives.
_drawing = threading.Lock()
_outermost: list["_Display"] = []


def announce(message: str) -> None:
    """Tell the user something now, such as what a run is about to cost."""
    Console(stderr=True).print(Text(harmless(message)), soft_wrap=True)


def harmless(text: str) -> str:
    """Without the characters that a terminal would obey: a file's name may hold any."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


@contextmanager
def stage(label: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each of the `total` steps of a piece of work."""
    if not _drawing.acquire(blocking=False):
        yield _tick
        return
    _outermost.append(display := _Display(label, total))
    try:
        yield display.advance
    finally:
        _outermost.pop().close()
        _drawing.release()


def _in_words(seconds: float) -> str:
    return f"{seconds / 60:.0f} minutes" if seconds > 100 else f"{max(seconds, 1):.0f} s"


def _tick() -> None:
    for display in _outermost[:]:
        if display.thread is threading.current_thread():
            display.show()


class _Display:
    def __init__(self, label: str, total: int | None) -> None:
        self.label, self.total, self.done = label, total, 0
        self.thread, self.began = threading.current_thread(), time.monotonic()
        self.next_seconds = QUIET_SECONDS
        self.bar: Progress | None = None

    def advance(self) -> None:
        self.done += 1
        self.show()

    def show(self) -> None:
        seconds = time.monotonic() - self.began
        if self.bar:
            self.bar.update(self.bar.task_ids[0], completed=self.done)
        elif seconds < self.next_seconds:
            return
        elif (console := Console(stderr=True)).is_terminal:
            columns = (
                TextColumn("{task.description}", markup=False),
                BarColumn(),
                TimeRemainingColumn() if self.total else TimeElapsedColumn(),
            )
            self.bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
            self.bar.add_task(harmless(self.label), total=self.total, completed=self.done)
            self.bar.start()
        elif seconds < LOGGED_SECONDS:
            self.next_seconds = LOGGED_SECONDS
        else:
            extent = f"{self.done} of {self.total}" if self.total else f"{seconds:.0f} s so far"
            if self.total and 0 < self.done < self.total:
                extent += f", about {_in_words(seconds * (self.total / self.done - 1))} left"
            announce(f"{self.label}: {extent}")
            self.next_seconds = seconds + LOGGED_EVERY

    def close(self) -> None:
        if self.bar:
            self.bar.stop()
