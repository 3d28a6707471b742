"""Tests, false-discovery control and mixtures over Granger values."""
