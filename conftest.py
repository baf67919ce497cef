"""The examples in docstrings run as tests, each in an empty folder."""

import pytest


def pytest_ignore_collect(collection_path, config):
    """Collecting a module imports it, so those with no example are left alone."""
    if collection_path.suffix == ".py" and collection_path.is_relative_to(config.rootpath / "src"):
        return b">>> " not in collection_path.read_bytes() or None
    return None


@pytest.fixture(autouse=True)
def _empty_folder_for_examples(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
