import pytest
from scipy.io import savemat


@pytest.fixture
def shots(tmp_path, capture):
    """A folder with mask.mat, and shot 1.mat to shot 3.mat, each brighter than the last."""
    (folder := tmp_path / "shots").mkdir()
    savemat(folder / "mask.mat", {"mask": capture.instrument.mask})
    for number in (1, 2, 3):
        savemat(folder / f"shot {number}.mat", {"meas": number * capture.snapshot})
    return folder
