"""The links into on/off tags and sparse samples, which all estimators share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtrc

from rootward.data.panel import Panel
from rootward.data.terms import Terms
from rootward.links.discoveries import probability_from
from rootward.links.hazards import SCORE_TRUSTED, Hazards, effect, grown, own_hazards
from rootward.links.samples import into_sample
from rootward.links.switch_past import Past
from rootward.links.triggers import triggered
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.progress import stage


@dataclass(frozen=True, eq=False)
class SwitchLinks:
    """Arrays are (one of `targets`, source). A link that was not tested has a p-value of NaN."""

    targets: Ints
    deviance: Floats
    strength: Floats
    """ln of the deviance without the source, over that with it."""
    p: Floats
    delay: Ints
    gain: Floats
    """The change in the chance of being on, for a rise of one standard deviation in the source."""
    error: Floats

    def write(self, columns: dict[str, Any]) -> None:
        """Put these links into [target, source] `columns`, under the names that they have."""
        mine = {
            "strength": self.strength,
            "sign": np.sign(self.gain),
            "delay": self.delay,
            "wald": self.deviance,
            "p": self.p,
            "probability": probability_from(self.p),
            "gain": self.gain,
            "error": self.error,
        }
        for name in mine.keys() & columns.keys():
            columns[name][self.targets] = mine[name]


def switch_links(
    panel: Panel, terms: Terms, *, automatic: bool, conditional: bool = True
) -> SwitchLinks:
    """With `automatic` lags, longer delays are tried than those of `terms`.

    Sparse samples have no equation among the others either, so their links are found here too.
    """
    having = panel.preparation.having
    targets = np.flatnonzero(having("on/off", "sample") & terms.links.any(axis=1))
    found = np.zeros((6, len(targets), panel.n_variables))
    found[2] = np.nan
    if len(targets):
        past = Past.of(panel, terms, automatic) if having("on/off").any() else None
        with stage("On/off tags and samples", len(targets)) as advance:
            for place, target in enumerate(targets.tolist()):
                tested = terms.links[target]
                if past and having("on/off")[target]:
                    found[:, place] = _into(past, target, tested, conditional)
                else:
                    found[:, place] = into_sample(panel, target, tested, conditional)
                advance()
    deviance, strength, p, delay, gain, error = found
    return SwitchLinks(targets, deviance, strength, p, delay.astype(np.int64), gain, error)


def _into(past: Past, target: int, tested: Bools, conditional: bool) -> Floats:
    """The fields of SwitchLinks for one target: (field, source)."""
    found = np.zeros((6, len(tested)))
    found[2] = np.where(tested, 1.0, np.nan)
    if (start := own_hazards(past, target)) is None:
        return found
    own, sample = start
    sources = np.array([each.source for each in past.features], dtype=np.int64)
    sources = np.append(sources, [target] * (len(own.tables[0]) - len(sources)))
    open_ = (sources == target) | (tested[sources] & conditional)
    hazards = grown(own, open_)
    by_triggers, fired = triggered(past, hazards, sample, target, tested, conditional)
    if fired:
        # Readings must now tell more than the triggers do.
        tables = [np.vstack(it) for it in zip(own.tables, fired, strict=True)]
        own = Hazards(tables, own.switched, own.chosen, own.fits).using([*own.chosen, len(open_)])
        hazards, sources = grown(own, np.append(open_, False)), np.append(sources, target)
    scores, ways = hazards.scores(), sample.ways
    for source in np.unique(sources[tested[sources]]).tolist():
        mine = np.flatnonzero(sources == source)
        without, with_it = hazards, hazards
        if kept := [at for at in hazards.chosen if at in mine]:
            without = hazards.using([at for at in hazards.chosen if at not in kept])
        else:
            kept = [int(mine[scores[mine].argmax()])]
            if scores[kept[0]] > SCORE_TRUSTED:
                with_it = hazards.using([*hazards.chosen, *kept])
        gain = (
            scores[kept[0]] if without is with_it else max(without.deviance - with_it.deviance, 0)
        )
        tail = min(chdtrc(len(ways) * len(kept), gain) * len(mine) ** (len(kept) - 1), 1 - 1e-12)
        found[0, source] = gain
        found[1, source] = np.log1p(gain / (with_it.deviance + 2 * len(with_it.chosen) + 10))
        found[2, source] = -np.expm1(len(mine) * np.log1p(-tail))
        found[3, source] = past.features[kept[0]].lag
        if kept[0] in with_it.chosen:
            found[4:, source] = effect(with_it, kept[0], ways, sample.n_rows)
    # What readings explain is a part of what the triggers leave.
    found[1] *= max(1 + sum(np.expm1(-it[1]) for it in by_triggers.values()), 0.05)
    for source, fields in by_triggers.items():
        # A set point may act by its level or by its steps.
        both = source in sources
        found[:, source] = found[:, source] if both and found[2, source] < fields[2] else fields
        found[2, source] = min(found[2, source] * (1 + both), 1)
    return found
