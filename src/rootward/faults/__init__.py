"""Root-cause analysis: whose own equation broke, when, and what followed from it."""
