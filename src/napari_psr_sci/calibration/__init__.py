"""Working out an instrument from one snapshot and its mask. `fitting.prepare` runs it all."""
