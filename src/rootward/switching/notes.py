"""What a switching fit did to the data, and whether it settled."""

from collections.abc import Iterator

import numpy as np

from rootward.runtime.notes import Note, note
from rootward.switching.cleaning import spike_notes
from rootward.switching.engine import Fit, Posterior


def fit_notes(fit: Fit[Posterior], converged: bool) -> Iterator[Note]:
    panel = fit.design.panel
    if gaps := int(np.count_nonzero(np.isnan(panel.values))):
        yield note("gaps", gaps=gaps, share=gaps / panel.values.size, rows=len(fit.design.rows))
    yield from spike_notes(panel, fit.design.spikes)
    if fit.fell:
        yield note("bound fell")
    elif not converged:
        yield note("unsettled")
