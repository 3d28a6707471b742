"""The thesis's method and the slides' decision, as published."""
