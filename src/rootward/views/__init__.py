"""Plots, the HTML report and terminal text."""
