"""The Calibrate widget."""
