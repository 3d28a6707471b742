"""The colours of the figures and the page, from Okabe and Ito's set for colour-blind readers."""

INK, MUTED, RULE, WASH = "#1b2733", "#5b6875", "#dde3e9", "#f3f5f8"
BLUE, VERMILION, AMBER, SLATE = "#0072b2", "#d55e00", "#e69f00", "#44546a"
PALE, ROSE = "#aeb8c2", "#f0917a"
BY_DIRECTION = {1: BLUE, -1: VERMILION, 0: SLATE}
_SERIES = ("#56b4e9", AMBER, "#009e73", "#cc79a7", "#f0e442", "#999999", VERMILION, BLUE)


def series_colour(number: int) -> str:
    return _SERIES[number % len(_SERIES)]
