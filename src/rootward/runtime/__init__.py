"""Errors, progress, parallel work and compilation: what every other layer stands on."""
