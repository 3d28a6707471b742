"""From time stamps to an even grid of rows."""
