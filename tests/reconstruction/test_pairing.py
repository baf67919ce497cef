import numpy as np
import pytest

from napari_psr_sci.core.guide import Guide
from napari_psr_sci.errors import InputError
from napari_psr_sci.reconstruction.batch.listing import name_outputs
from napari_psr_sci.reconstruction.pairing import GuideFolder, frame_guides


def touch(folder, *names):
    for name in names:
        (folder / name).touch()


def test_a_folders_pictures_follow_the_frames_by_number(tmp_path):
    touch(tmp_path, "t10.png", "t9.png", "t1.png", "notes.txt")
    found = frame_guides(Guide(tmp_path), 3)
    assert [each.image.name for each in found] == ["t1.png", "t9.png", "t10.png"]
    with pytest.raises(InputError, match=r"takes 4 guides.*holds 3"):
        frame_guides(Guide(tmp_path), 4)


@pytest.mark.parametrize("shape", [(20, 30), (20, 30, 3), (19, 30, 30), (21, 30, 30, 3)])
def test_a_stack_needs_one_guide_a_frame(shape):
    with pytest.raises(InputError, match="20 frames takes 20 guides"):
        frame_guides(Guide(np.ones(shape)), 20)


def test_guides_are_told_from_the_snapshots_beside_them(tmp_path):
    touch(tmp_path, "a.mat", "a.png", "b.tif", "b guide.tif", "c.tif", "c.JPG", "d.tif")
    folder = GuideFolder(tmp_path, among_snapshots=True)
    found = [folder.guide_of(tmp_path / name).name for name in ("a.mat", "b.tif", "c.tif")]
    assert found == [each.name for each in folder.files] == ["a.png", "b guide.tif", "c.JPG"]


def test_two_guides_of_one_name_are_refused(tmp_path):
    touch(tmp_path, "a.mat", "a.jpg", "a_guide.png")
    with pytest.raises(InputError, match=r"a\.jpg and a_guide\.png"):
        GuideFolder(tmp_path, among_snapshots=True).guide_of(tmp_path / "a.mat")


def test_an_unguided_batch_passes_over_guides(tmp_path):
    touch(tmp_path, "a.tif", "a_guide.tif", "wave_guide.tif")
    outputs = name_outputs([str(tmp_path)], tmp_path / "cubes", ".mat", [])
    assert [each.name for each in outputs.values()] == ["a.mat", "wave_guide.mat"]
