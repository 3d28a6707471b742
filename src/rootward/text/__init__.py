"""Sentences: numerical code gives kinds, variables and numbers, and the words are here."""
