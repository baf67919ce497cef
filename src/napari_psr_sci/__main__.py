"""python -m napari_psr_sci is the psr-sci command."""

from napari_psr_sci.cli import main

main()
