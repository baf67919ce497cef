import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from scipy.io import savemat

import napari_psr_sci as psr
from napari_psr_sci import io
from napari_psr_sci.datasets import examples
from napari_psr_sci.plugin.samples import load


@pytest.mark.parametrize("name", examples.BUNDLED)
def test_a_bundled_example_reconstructs_to_its_truth(name):
    path = examples.example_path(name)
    result = psr.reconstruct(path, quality="fast")
    assert psr.compare(result.cube, io.read_cube(path).data).psnr > 22
    assert not any("left out" in line for line in result.report)


@pytest.fixture
def served(tmp_path, monkeypatch, capture):
    """The toys sample, pointed at a local server that holds a capture of ours."""
    snapshot, mask = (tmp_path / name for name in examples.DOWNLOADS["toys"].files)
    snapshot.parent.mkdir()
    savemat(snapshot, {"meas_real": capture.snapshot})
    savemat(mask, {"mask": capture.instrument.mask})
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    local = replace(
        examples.DOWNLOADS["toys"],
        url=f"http://127.0.0.1:{server.server_port}/",
        files={
            path.relative_to(tmp_path).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
            for path in (snapshot, mask)
        },
    )
    monkeypatch.setitem(examples.DOWNLOADS, "toys", local)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield snapshot
    server.shutdown()
    server.server_close()


def test_a_download_comes_with_its_mask_and_credit_and_is_kept(served, capture):
    load("toys")
    served.unlink()
    (mask, _, _), (snapshot, options, _) = load("toys")
    np.testing.assert_array_equal(snapshot, capture.snapshot)
    np.testing.assert_array_equal(mask, capture.instrument.mask)
    assert "Meng" in options["metadata"]["credit"]


def test_a_changed_or_missing_download_is_refused(served):
    served.write_bytes(b"something else")
    with pytest.raises(psr.InputError, match="checksum"):
        load("toys")
    served.unlink()
    with pytest.raises(psr.InputError, match="Cannot download"):
        load("toys")


def test_the_checksums_are_those_of_the_published_files(data):
    files = [*data.glob("captures/*/*.mat"), data / "files/five_dyes.lsm"]
    known = {hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
    assert {sha for each in examples.DOWNLOADS.values() for sha in each.files.values()} <= known
