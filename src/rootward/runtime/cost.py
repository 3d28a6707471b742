"""What a request will cost, said before it starts."""

from rootward.runtime.errors import DataError
from rootward.runtime.progress import announce, in_words

OPERATIONS_A_SECOND = 3e10
ANNOUNCED_SECONDS = 30
MOST_BYTES = 8e9


def check_cost(
    job: str, remedy: str, *, seconds: float, memory: float = 0.0, most_hours: float = 1.0
) -> None:
    """Refuse a `job` that would take hours or exhaust memory, and announce one that is long."""
    if seconds > 3600 * most_hours:
        hours = max(seconds / 3600, 2)
        raise DataError(f"{job} would take about {hours:,.0f} hours. {remedy}")
    if memory > MOST_BYTES:
        raise DataError(f"{job} would take about {memory / 1e9:,.0f} GB of memory. {remedy}")
    if seconds > ANNOUNCED_SECONDS:
        announce(f"{job} will take about {in_words(seconds)}. {remedy}")
