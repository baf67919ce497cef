"""A cube with the regions, reference spectra and abundance maps that are saved beside it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from napari_psr_sci.analysis.regions import Roi
from napari_psr_sci.analysis.spectra import Spectrum
from napari_psr_sci.analysis.unmixing import unmixed_from
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.errors import InputError
from napari_psr_sci.io._exports import write_spectra
from napari_psr_sci.io._formats import inspect, read_cube, readable, write_cube
from napari_psr_sci.io._paths import PathLike, locate, stem
from napari_psr_sci.io._regions import read_regions, write_regions
from napari_psr_sci.io._table import read_spectra

_ENDINGS = {
    "regions": ".regions.ome.tif",
    "references": ".references.csv",
    "abundances": ".abundances.ome.tif",
}


@dataclass(frozen=True, eq=False)
class Work:
    """A cube, and what has been done with it.

    Parameters
    ----------
    cube : Cube
    regions : sequence of Roi, optional
    references : sequence of Spectrum, optional
    abundances : Cube, optional
        As `analysis.abundance_maps` makes them.
    warnings : list of str, optional
        Why a file beside the cube was left out.

    Examples
    --------
    >>> import numpy as np
    >>> Work(Cube(np.ones((9, 20, 30)))).abundances is None
    True
    """

    cube: Cube
    regions: Sequence[Roi] = ()
    references: Sequence[Spectrum] = ()
    abundances: Cube | None = None
    warnings: list[str] = field(default_factory=list)


def work_files(path: PathLike) -> dict[str, Path]:
    """Name the files that hold the work on a cube, or would.

    Parameters
    ----------
    path : str or path
        The cube's file.

    Returns
    -------
    dict
        The paths of its ``"regions"``, ``"references"`` and ``"abundances"``.

    Examples
    --------
    >>> work_files("leaf.ome.tif")["regions"].name
    'leaf.regions.ome.tif'
    """
    path = Path(path).absolute()
    return {part: path.with_name(stem(path) + ending) for part, ending in _ENDINGS.items()}


def write_work(path: PathLike, work: Work) -> None:
    """Write a cube, and its `work_files` beside it.

    Parameters
    ----------
    path : str or path
        The cube's file, as in `write_cube`. If it exists, it is replaced with all its work.
    work : Work

    Examples
    --------
    >>> import numpy as np
    >>> from napari_psr_sci.analysis import label_regions
    >>> regions = label_regions(np.eye(20, dtype=int), "vein")
    >>> write_work("leaf.ome.tif", Work(Cube(np.ones((9, 20, 20))), regions))
    >>> read_work("leaf.ome.tif").regions[0].name
    'vein 1'
    """
    files = work_files(path)
    taken = [file for file in files.values() if file.exists()]
    if taken and not Path(path).exists():
        raise InputError(f"{taken[0].name} belongs to other work. Choose another name.")
    write_cube(path, work.cube)
    if work.regions:
        write_regions(files["regions"], work.regions, work.cube.pixel_size)
    if work.references:
        write_spectra(files["references"], work.references)
    if work.abundances:
        write_cube(files["abundances"], work.abundances)
    for part, file in files.items():
        if not getattr(work, part):
            file.unlink(missing_ok=True)


def read_work(source: PathLike, cube: Cube | None = None) -> Work:
    """Read a cube, and whichever of its `work_files` exist.

    Parameters
    ----------
    source : str or path
        The cube's file.
    cube : Cube, optional
        The cube, if it has been read already.

    Returns
    -------
    Work
        A file that is damaged, or was made for another cube, is left out and named in ``warnings``.

    Examples
    --------
    >>> import numpy as np
    >>> write_cube("leaf.ome.tif", Cube(np.ones((9, 20, 30))))
    >>> read_work("leaf.ome.tif").regions
    ()
    """
    found = cube or read_cube(source)

    def regions(file: Path) -> list[Roi] | None:
        rois = read_regions(file)
        return rois if all(each.plane == found.data.shape[-2:] for each in rois) else None

    def abundances(file: Path) -> Cube | None:
        maps = read_cube(file)
        return maps if unmixed_from(maps, found) else None

    readers = {"regions": regions, "references": read_spectra, "abundances": abundances}
    parts, notes = {}, []
    for part, file in work_files(locate(source)[0]).items():
        try:
            if file.exists() and (value := readers[part](file)) is not None:
                parts[part] = value
            elif file.exists():
                notes.append(f"{file.name} was made for another cube, and is left out.")
        except InputError as error:
            notes.append(f"{error} It is left out.")
    return Work(found, **parts, warnings=notes)  # type: ignore[arg-type]


def cubes_in(folder: PathLike) -> list[Path] | None:
    """List the cubes of a folder, without their `work_files`, masks or snapshots.

    Parameters
    ----------
    folder : str or path

    Returns
    -------
    list of Path or None
        Damaged files too, so that reading them says what is wrong. None if `folder` is itself
        one cube: a file, or a folder of band images.

    Examples
    --------
    >>> import numpy as np
    >>> write_cube("leaf.ome.tif", Cube(np.ones((9, 20, 30))))
    >>> [path.name for path in cubes_in(".")]
    ['leaf.ome.tif']
    """

    def holds_cube(path: Path, damaged: bool) -> bool:
        try:
            contents = inspect(path)
        except InputError:
            return damaged
        return any(not path.is_dir() or len(e.sides) == 3 for e in contents.candidates("cube"))

    path = locate(folder)[0]
    if not path.is_dir():
        return None
    files = [each for each in readable(path) if not each.name.endswith(tuple(_ENDINGS.values()))]
    cubes = [each for each in files if holds_cube(each, damaged=True)]
    return None if not cubes and holds_cube(path, damaged=False) else cubes
