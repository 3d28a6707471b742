"""The parts of `diagnose`: spans, then study, analysis and account; or an oscillation."""
