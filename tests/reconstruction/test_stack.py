import numpy as np
import pytest

import napari_psr_sci as psr
from napari_psr_sci import io
from napari_psr_sci.reconstruction import warning_text
from napari_psr_sci.reconstruction.ranking import Merit, shortlist


@pytest.mark.parametrize("fault", ["overexposed", "white", "NaN"])
def test_a_bad_frame_is_named_and_missing_and_the_rest_are_kept(capture, tmp_path, fault):
    good = capture.snapshot * 1500 / capture.snapshot.max()
    bad = {"overexposed": (50 * good).clip(0, 4095), "white": 4095, "NaN": np.nan}[fault]
    frames = np.stack([good, good, good])
    frames[1] = bad
    result = psr.reconstruct(frames, capture.instrument.mask, quality="fast")
    alone = psr.reconstruct(good, capture.instrument.mask, quality="fast")
    [warning] = result.warnings
    assert warning.startswith("Frame 1 (counted from 0): Marked as missing")
    assert np.isnan(result.cube[1]).all()
    assert np.isnan(result.uncertainty[1]).all()
    np.testing.assert_allclose(result.cube[::2], [alone.cube] * 2, atol=1e-3 * alone.cube.max())
    io.write_cube(tmp_path / "film.ome.tif", result.as_cube())
    saved = io.read_cube(tmp_path / "film.ome.tif").provenance
    assert (saved["warnings"], saved["missing_frames"]) == ([warning], [1])


def test_a_stack_with_no_good_frame_is_refused(capture):
    with pytest.raises(psr.InputError, match="empty"):
        psr.reconstruct(np.zeros((3, *capture.snapshot.shape)), capture.instrument.mask)


def test_a_frame_that_warns_is_not_the_one_calibrated_on(capture, warn):
    limit = 1.5 * capture.snapshot.max()
    warn(lambda each: [f"Peak {each.snapshot.max():.0f}."] * bool(each.snapshot.max() > limit))
    frames = capture.snapshot * np.array([2, 1, 3])[:, None, None]
    result = psr.reconstruct(frames, capture.instrument.mask, quality="fast")
    assert result.provenance["calibrated_on_frame"] == 1
    assert result.warnings == [
        f"Frames 0, 2 (counted from 0; figures for frame 0): Peak {frames[0].max():.0f}."
    ]


def test_a_thousand_frames_give_one_short_warning_of_each_kind():
    warnings = {n: [f"The fit misses by {n / 10}%."] + ["Clipped."] * (n % 2) for n in range(1000)}
    poor, clipped = warning_text.by_frames(warnings)
    assert poor == "Frames 0-999 (counted from 0; figures for frame 0): The fit misses by 0.0%."
    assert clipped.endswith("21, 23 and 488 more (counted from 0): Clipped.")


def test_the_shortlist_reaches_past_the_brightest():
    merits = [Merit(sound=n != 99, contrast=n) for n in range(100)]
    assert shortlist(merits) == [98, 97, 96, 95, 82, 58, 34, 10]
