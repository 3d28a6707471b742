"""From a table of cells to a Record: which column is what, and what its text means."""
