"""Measurements and views of any cube. Nothing here needs torch."""
