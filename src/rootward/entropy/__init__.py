"""Nearest-neighbour information estimators and their surrogates."""
