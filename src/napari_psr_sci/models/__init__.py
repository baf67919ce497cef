"""The networks, the form of their input, and their store on disk."""
