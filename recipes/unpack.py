"""Unpack the packed training data into recipes/data, where builtin.toml looks for it.

python recipes/unpack.py FOLDER

FOLDER holds cave_train.zip, photos.zip and fixed.npz.
"""

import sys
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

from napari_psr_sci import io
from napari_psr_sci.analysis.spectra import Spectrum

source, target = Path(sys.argv[1]), Path(__file__).with_name("data")
nm = np.arange(400.0, 701, 10)
(target / "cave").mkdir(parents=True, exist_ok=True)

# A scene is a spectral basis, and a 16-bit JPEG 2000 image of each component's weight.
with zipfile.ZipFile(source / "cave_train.zip") as archive:
    for scene in {name.split("/")[0] for name in archive.namelist()}:
        basis = np.load(archive.open(f"{scene}/basis.npy"))
        images = [Image.open(archive.open(f"{scene}/{k:02d}.j2k")) for k in range(basis.shape[1])]
        weights = (np.array(images, np.float32) - 32768) * 8 / 32767
        cube = np.tensordot(basis, weights, 1).clip(0).astype(np.float16)
        np.savez(target / "cave" / f"{scene}_ms.npz", cube=cube, wavelengths=nm)

with zipfile.ZipFile(source / "photos.zip") as archive:
    (target / "photos").mkdir(exist_ok=True)
    for name in archive.namelist():
        (target / "photos" / name.replace("/", "_")).write_bytes(archive.read(name))

fixed = np.load(source / "fixed.npz")
for name in ("mask_256", "mask_660"):
    np.save(target / f"{name}.npy", fixed[name])
spectra = [Spectrum(f"s{n}", nm, row) for n, row in enumerate(fixed["reflectances"])]
io.write_spectra(target / "reflectances.csv", spectra)
