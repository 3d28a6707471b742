"""Ctrl-C and SIGTERM. With no scratch file about there is nothing to tidy, so the process ends.

Raising an exception instead would wait for busy threads, and the compiler swallows it.
"""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_SHOW_CURSOR = b"\x1b[?25h"
_has_scratch = False


def stop_at_once() -> None:
    signal.signal(signal.SIGINT, _on_signal)
    signal.signal(signal.SIGTERM, _on_signal)
    # Windows has no hang-up, and nohup asks for it to be ignored.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, _on_signal)


@contextmanager
def unwinding() -> Iterator[None]:
    """Within this block a signal raises SystemExit, so that scratch files are removed."""
    global _has_scratch
    _has_scratch = True
    try:
        yield
    finally:
        _has_scratch = False


def _on_signal(number: int, _: object) -> None:
    with suppress(OSError):  # the terminal may be gone
        os.write(2, _SHOW_CURSOR * os.isatty(2) + b"\nStopped. Nothing is half-written.\n")
    if _has_scratch:
        raise SystemExit(128 + number)
    os._exit(128 + number)
