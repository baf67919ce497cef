"""What a minute of adapting gains, on a scene that it never saw: python benchmarks/adaptation.py"""

import tempfile

from validation import heading, mask, psnr, row

import napari_psr_sci as psr
from napari_psr_sci.datasets import synthetic

*taught, unseen = (synthetic.fluorescent_cells(256, seed) for seed in range(10, 15))
rig = psr.Instrument(mask("binary_256"), bands=28, step=2)

heading("drawn cells, PSNR", ("before", "after", "kept"))
for label, given in {
    "from four cubes": {"cubes": taught},
    "from their snapshots alone": {"snapshots": [psr.simulate(c, rig).snapshot for c in taught]},
}.items():
    with tempfile.TemporaryDirectory() as folder:
        kept = psr.adapt(folder, rig, minutes=1, **given).folder
        results = [psr.reconstruct(psr.simulate(unseen, rig), model=m) for m in (None, kept)]
    row(label, [*(psnr(r.cube, unseen.data) for r in results), bool(kept)], ".4g", mean=False)
