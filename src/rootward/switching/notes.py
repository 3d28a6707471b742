"""What a switching fit did to the data, and whether it settled."""

from collections.abc import Iterator

import numpy as np

from rootward.runtime.notes import Note, note
from rootward.switching.cleaning import spike_notes
from rootward.switching.design import Design
from rootward.switching.engine import Fit, Posterior


def cell_notes(design: Design) -> Iterator[Note]:
    panel = design.panel
    if gaps := int(np.count_nonzero(np.isnan(panel.values))):
        yield note("gaps", gaps=gaps, share=gaps / panel.values.size, rows=len(design.rows))
    yield from spike_notes(panel, design.spikes)


def fit_notes(fit: Fit[Posterior], converged: bool) -> Iterator[Note]:
    yield from cell_notes(fit.design)
    if fit.fell:
        yield note("bound fell")
    elif not converged:
        yield note("unsettled")
