"""Files and frames, turned into one checked Record."""
