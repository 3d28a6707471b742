"""One sparse equation for each tag, with its own lags and its own noise."""
