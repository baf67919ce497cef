"""The Spectrum widget."""
