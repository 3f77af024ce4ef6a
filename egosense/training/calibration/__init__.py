"""Fitting the numbers that turn closeness into scores. `fitted/` is the default bundle's."""
