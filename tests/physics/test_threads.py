import pytest

from napari_psr_sci.physics import threads
from napari_psr_sci.progress import Progress, finish


def counts():
    return {pool["num_threads"] for pool in threads._pools().info()}


@pytest.fixture(autouse=True)
def _two_threads():
    with threads._pools().limit(limits=2):
        if counts() != {2}:
            pytest.skip("numpy has no OpenBLAS threads here")
        yield


@threads.on_one_blas_thread
def job(inner=None):
    yield Progress(0.0, "")
    if inner:
        finish(inner())
    return counts()


def test_the_limit_holds_only_while_a_job_works():
    between = []
    assert finish(job(job), lambda _: between.append(counts())) == {1}
    assert [*between, counts()] == [{2}, {2}]


def test_a_job_that_fails_lifts_the_limit():
    with pytest.raises(ZeroDivisionError):
        finish(job(lambda: 1 / 0))
    assert counts() == {2}
