"""Files, frames and recordings, turned into one checked Record."""
