"""The networks of the published PSR-SCI, which run the authors' weights."""
