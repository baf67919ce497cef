"""Sample captures and drawn scenes."""
