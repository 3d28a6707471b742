"""Ctrl-C. While nothing is being written there is nothing to tidy, so the process just ends.

Raising KeyboardInterrupt instead would wait for busy threads, and the compiler swallows it.
"""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTED = 130
_SHOW_CURSOR = b"\x1b[?25h"
_writing = False


def stop_at_once() -> None:
    signal.signal(signal.SIGINT, _on_interrupt)


@contextmanager
def unwinding() -> Iterator[None]:
    """Within this block Ctrl-C raises KeyboardInterrupt, so that scratch files are removed."""
    global _writing
    _writing = True
    try:
        yield
    finally:
        _writing = False


def _on_interrupt(*_: object) -> None:
    if _writing:
        raise KeyboardInterrupt
    os.write(2, (_SHOW_CURSOR if os.isatty(2) else b"") + b"\nStopped. Nothing is half-written.\n")
    os._exit(INTERRUPTED)
