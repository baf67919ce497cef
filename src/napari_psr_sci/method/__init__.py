"""PSR-SCI itself, and the interfaces that a model fulfils for it."""
