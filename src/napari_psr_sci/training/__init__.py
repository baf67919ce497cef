"""Making and adapting models. Nothing here needs napari or Qt."""
