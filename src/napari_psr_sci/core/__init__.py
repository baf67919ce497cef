"""Plain data: captures, cubes, instruments and results."""
