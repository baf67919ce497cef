"""The Reconstruct widget."""
