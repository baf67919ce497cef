"""The library's front door. Each input is an array or a path."""
