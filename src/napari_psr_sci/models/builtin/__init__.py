"""The networks that ship in the wheel, and their weights."""
