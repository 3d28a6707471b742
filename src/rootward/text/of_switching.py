"""Notes on a fit with operating modes."""

from collections.abc import Callable

from rootward.runtime.notes import Note

SENTENCES: dict[str, str | Callable[[Note], str]] = {
    "gaps": (
        "{gaps:,} missing readings ({share:.1%}) are estimated from the others; {rows:,} rows are "
        "used."
    ),
    "bound fell": (
        "The fit lost accuracy on the way and has not converged. Treat the result as rough."
    ),
    "unsettled": (
        "The fit was still improving when it stopped. Weak links and mode edges may shift."
    ),
    "fewer modes": "{allowed} modes were allowed, and the data supports {found}.",
    "most modes": "The search stops at {found} modes. There may be more: raise modes= to see.",
    "no links": (
        "No variable's past predicts another better than chance would, so no link is found."
    ),
    "lingering errors": (
        "The model does not fit {names} well: errors of prediction follow one another, so links "
        "into them may stand in for a longer delay or a missing variable. Try more lags, or "
        "resample to a coarser interval."
    ),
    "curved errors": (
        "The model does not fit {names} well: the response is curved, so links into them may be "
        "missed. transfer_entropy finds links that are not linear."
    ),
}
