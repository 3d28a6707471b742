"""Linear models of time series: moments, fits, and measures in time and frequency."""
