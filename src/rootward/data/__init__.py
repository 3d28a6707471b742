"""The Record, what is wrong with its variables, and the Panel that estimators receive."""
