"""The camera as mathematics: its operator, its noise and their simulation."""
