"""From a fit to links: their evidence, tests, shrinkage and verdict."""
