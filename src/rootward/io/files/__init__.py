"""From a file to the table in it."""
