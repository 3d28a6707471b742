"""The plant behind the readings: links within a row, hidden causes and sensor noise."""
