"""A simulated de-ethaniser that floods and then weeps, from balances and controllers.

The layout follows Prabhakaran, "Multi-Model Variational Bayesian Approaches for Causality
Analysis", section 5.1. Cold feed runs down the trays, vapour from the reboiler runs up, and an
absorber washes the gas that leaves the top.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

ROWS = 3400
CAUSE, TARGET = "reboiler_duty", "overhead_flow"
SURGE = (2500, 2680)
"""The minutes during which the reboiler's heating medium runs hot."""

# Each tag's unit, and the noise of its sensor.
_TAGS = {
    "feed_flow": ("t/h", 0.08),
    "reboiler_duty": ("MW", 0.008),
    "reboiler_temp": ("°C", 0.03),
    "bottom_temp": ("°C", 0.02),
    "lower_tray_temp": ("°C", 0.02),
    "upper_tray_temp": ("°C", 0.02),
    "top_temp": ("°C", 0.02),
    "pressure": ("bar", 0.001),
    "overhead_flow": ("t/h", 0.015),
    "absorber_temp": ("°C", 0.01),
    "absorber_flow": ("t/h", 0.02),
    "bottoms_flow": ("t/h", 0.05),
}
_FEED_PLAN = ((0, 100.0), (800, 106.0), (1600, 100.0))
_FLOODS_ABOVE, _WEEPS_BELOW = 1.16, 0.9
_SETTLING_ROWS = 400


@dataclass
class _Column:
    """The state. Vapour and liquid rates are relative to their design values."""

    feed: float = 100.0
    duty: float = 8.0
    reboiler: float = 150.0
    bottom: float = 135.0
    lower: float = 121.0
    upper: float = 90.0
    top: float = 60.0
    pressure: float = 15.0
    overhead: float = 12.0
    absorber: float = 45.0
    rich_oil: float = 40.0
    bottoms: float = 88.0
    backed_up: float = 0.0
    """Tonnes of liquid that the vapour holds up on the trays."""
    sump: float = 0.0
    """Tonnes above the level controller's set point."""
    reset: float = 0.0
    """The temperature controller's integral."""

    def after_a_minute(self, planned_feed: float, medium: float, upsets: list[float]) -> "_Column":
        vapour = 1 + 0.03 * (self.reboiler - 150) - 0.1 * (self.pressure - 15)
        held = 6.0 * max(vapour - _FLOODS_ABOVE, 0) - 0.08 * self.backed_up
        weeping = 0.8 * max(_WEEPS_BELOW - vapour, 0)
        liquid = self.feed / 100 - 0.15 * held + weeping
        error = 121 - self.lower
        valve = 8 + 0.02 * error + self.reset
        carried_over = 4.5 * vapour + 7.5 * self.feed / 100 + 1.1 * self.backed_up

        def tray(below: float, here: float, above: float, design: tuple[float, float]) -> float:
            """Heat brought by the vapour from below, less heat taken by the liquid from above."""
            return vapour * (below - here) / design[0] - liquid * (here - above) / design[1]

        return _Column(
            feed=self.feed + 0.15 * (planned_feed - self.feed) + 0.35 * upsets[0],
            duty=self.duty + 0.3 * (valve * medium - self.duty) + 0.04 * upsets[1],
            reboiler=self.reboiler
            + 0.25 * (4 * (self.duty - 8) + 0.3 * (self.bottom - 135) + 150 - self.reboiler)
            + 0.08 * upsets[2],
            bottom=self.bottom
            + 1.3 * tray(self.reboiler, self.bottom, self.lower, (15, 14))
            + 0.06 * upsets[3],
            lower=self.lower
            + 1.6 * tray(self.bottom, self.lower, self.upper, (14, 31))
            + 0.06 * upsets[4],
            upper=self.upper
            + 2.5 * tray(self.lower, self.upper, self.top, (31, 30))
            + 0.07 * upsets[5],
            top=self.top + 2.5 * tray(self.upper, self.top, 40, (30, 20)) + 0.07 * upsets[6],
            pressure=self.pressure
            + 0.25 * (15 - self.pressure + 0.6 * (vapour - 1) + 0.04 * self.backed_up)
            + 0.004 * upsets[7],
            overhead=self.overhead + 0.4 * (carried_over - self.overhead) + 0.04 * upsets[8],
            absorber=self.absorber
            + 0.15 * (45 - self.absorber + 0.9 * (self.overhead - 12) + 0.15 * (self.top - 60))
            + 0.04 * upsets[9],
            rich_oil=self.rich_oil
            + 0.2 * (40 - self.rich_oil + 0.8 * (self.overhead - 12) - 0.5 * (self.absorber - 45))
            + 0.07 * upsets[10],
            bottoms=self.bottoms + 0.4 * (88 + 8 * self.sump - self.bottoms) + 0.2 * upsets[11],
            backed_up=self.backed_up + held,
            sump=self.sump + (100 * liquid - 12 * vapour - self.bottoms) / 60,
            reset=self.reset + 0.001 * error,
        )

    def readings(self) -> tuple[float, ...]:
        return tuple(vars(self).values())[: len(_TAGS)]


def deethaniser(seed: int = 0) -> pd.DataFrame:
    """3,400 simulated minutes of 12 tags, with their units in `attrs["units"]`.

    The feed rate is raised for 800 minutes and lowered again. Later the reboiler's heating
    medium runs hot: the duty rises, and the column floods, which `overhead_flow` shows by passing
    16 t/h. The temperature controller has cut the heat by the time the medium cools, so it weeps.
    """
    rng = np.random.default_rng(seed)
    minutes = np.arange(-_SETTLING_ROWS, ROWS)
    changes, rates = zip(*_FEED_PLAN, strict=True)
    planned = np.take(rates, np.searchsorted(changes, minutes.clip(0), side="right") - 1)
    medium = np.where((minutes >= SURGE[0]) & (minutes < SURGE[1]), 1.25, 1.0)
    upsets = rng.standard_normal((len(minutes), len(_TAGS)))
    column, rows = _Column(), []
    for inputs in zip(planned.tolist(), medium.tolist(), upsets.tolist(), strict=True):
        column = column.after_a_minute(*inputs)
        rows.append(column.readings())
    units, noise = zip(*_TAGS.values(), strict=True)
    values = np.array(rows[_SETTLING_ROWS:]) + rng.normal(0, noise, (ROWS, len(_TAGS)))
    times = pd.date_range("2024-10-07", periods=ROWS, freq="min", name="time")
    frame = pd.DataFrame(values.round(4), index=times, columns=list(_TAGS))
    frame.attrs["units"] = dict(zip(_TAGS, units, strict=True))
    return frame
