"""Progress of long work, shown on standard error once it has lasted a moment.

Stages nest. Each is a share of a step of the one around it, so every step that is done is a known
part of the whole job. What is left follows from the time that the part done has taken.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.text import Text

QUIET_SECONDS = 1.0
# In place of a bar, a log file gets a line after this long, and then one now and again.
LOGGED_SECONDS, LOGGED_EVERY = 3.0, 15.0
# The pace of less than this part of a job says too little about the rest.
_LEAST_DONE = 0.02
# Of steps that are only expected, those beyond this share count for less and less.
_SURE = 0.7

respell: Callable[[str], str] = str
"""The command sets this, to name its flags where a message names options."""

_drawing = threading.Lock()
_here = threading.local()


def announce(message: str) -> None:
    """Tell the user something now, such as what a run is about to cost."""
    Console(stderr=True).print(Text(harmless(respell(message))), soft_wrap=True)


def harmless(text: str) -> str:
    """Without the characters that a terminal would obey: a file's name may hold any."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def in_words(seconds: float) -> str:
    if seconds > 100:
        return f"{seconds / 60:.0f} minutes"
    return f"{max(seconds, 1) if seconds < 20 else round(seconds, -1):.0f} s"


@contextmanager
def stage(
    label: str, total: int | None = None, *, share: float = 0.0, expected: int | None = None
) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each of the `total` steps of a piece of work.

    Inside another stage, it counts as its `share` of that one's step. Work that goes on until it
    settles gives the steps that are `expected`, and they are counted by `iterated`.
    """
    job: _Job | None = getattr(_here, "job", None)
    if job is None and not _drawing.acquire(blocking=False):
        # Only one thread's work is drawn.
        yield lambda: None
    elif job is None:
        _here.job = job = _Job([first := _Stage(label, 1.0, total, expected)])
        try:
            yield lambda: job.advance(first)
        finally:
            _here.job = None
            job.close()
            _drawing.release()
    elif not share:
        yield job.show
    else:
        outer = job.stages[-1]
        job.stages.append(inner := _Stage(label, share, total, expected))
        try:
            yield lambda: job.advance(inner)
        finally:
            job.stages.remove(inner)
            outer.within += share


def iterated() -> None:
    """Count one of the steps that the innermost stage expects."""
    if (job := getattr(_here, "job", None)) and job.stages[-1].expected:
        job.advance(job.stages[-1])


def discount(seconds: float) -> None:
    """Leave out of the pace some time that will not be spent again."""
    if job := getattr(_here, "job", None):
        job.began += seconds


@dataclass(eq=False)
class _Stage:
    label: str
    share: float
    total: int | None
    expected: int | None
    steps: int = 0
    within: float = 0.0
    """The shares of the stages that have ended in this step."""

    def done(self, under_way: float) -> float:
        if not self.expected:
            steps = self.steps * bool(self.total) + min(self.within + under_way, 1)
            return min(steps / (self.total or 1), 1)
        part = self.steps / self.expected
        return part if part < _SURE else 1 - (1 - _SURE) ** 2 / (part + 1 - 2 * _SURE)


class _Job:
    def __init__(self, stages: list[_Stage]) -> None:
        self.stages, self.began = stages, time.monotonic()
        self.next_seconds = QUIET_SECONDS
        self.bar: Progress | None = None

    def advance(self, stage: _Stage) -> None:
        stage.steps, stage.within = stage.steps + 1, 0.0
        self.show()

    def show(self) -> None:
        seconds = time.monotonic() - self.began
        if seconds < self.next_seconds:
            return
        done = 0.0
        for each in reversed(self.stages):
            done = each.share * each.done(done)
        label, left = self.stages[-1].label, f"{seconds:.0f} s so far"
        if _LEAST_DONE <= done < 1:
            left = f"{done:.0%} done, about {in_words(seconds * (1 / done - 1))} left"
        if not self.bar and (console := Console(stderr=True)).is_terminal:
            columns = (
                TextColumn("{task.description}", markup=False),
                BarColumn(),
                TextColumn("{task.fields[left]}"),
            )
            self.bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
            self.bar.add_task(harmless(label), total=1, left=left)
            self.bar.start()
        if self.bar:
            task = self.bar.task_ids[0]
            self.bar.update(task, description=harmless(label), completed=done, left=left)
        elif seconds < LOGGED_SECONDS:
            self.next_seconds = LOGGED_SECONDS
        else:
            announce(f"{label}: {left}")
            self.next_seconds = seconds + LOGGED_EVERY

    def close(self) -> None:
        if self.bar:
            self.bar.stop()
