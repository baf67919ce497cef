"""The napari side: readers, writers, samples and widgets."""
