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
    "narrowed": (
        "Of {searched:,} variables, the {kept} that may lie upstream of {names} were analysed."
    ),
    "own noise": (
        "No few modes describe this record exactly, so each tag has an equation and a noise level "
        "of its own, and a link must hold in many stretches. Hidden causes are not looked for."
    ),
    "no news": (
        "Apart from rounding, {names} hardly leave a straight line, so no link into or out of them "
        "is tested. Export them with less compression."
    ),
    "hidden": (
        "Something unmeasured moves {names}. The links that it would fake among them are left out."
    ),
    "sensor noise": (
        "Part of what {names} read is sensor noise. The links that it would fake are left out."
    ),
    "continuous": (
        "Some effects arrive faster than the rows, as in a continuous process. Only the direct "
        "links are given, with a delay of 0."
    ),
    "skewed": "Skewed, with noise that grows with the level, so analysed on a log scale: {names}.",
    "lingering errors": (
        "The model does not fit {names} well: errors of prediction follow one another, so links "
        "into them may stand in for a missing variable. If you gave lags=, try more lags."
    ),
    "curved errors": (
        "The model does not fit {names} well: some of the response is curved in a way that it "
        "does not follow. transfer_entropy finds links of any shape."
    ),
}
