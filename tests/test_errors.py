from pathlib import Path

import pytest
import torch

from napari_psr_sci.errors import InputError, explain, is_out_of_memory, reading


@pytest.mark.parametrize(
    "message",
    [
        "CUDA out of memory. Tried to allocate 2.00 GiB",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "MPS backend out of memory (MPS allocated: 5.05 GB, other allocations: 2.29 GB)",
        "Invalid buffer size: 16.00 GiB",
        "DefaultCPUAllocator: not enough memory: you tried to allocate 26214400 bytes.",
        "bad allocation",
    ],
)
def test_running_out_of_memory_is_recognised_even_while_reading(message):
    with pytest.raises(RuntimeError) as caught, reading(Path("weights.safetensors")):
        raise RuntimeError(message)
    assert explain(caught.value).startswith("Out of memory")


def test_this_computers_own_message_is_recognised():
    with pytest.raises(RuntimeError) as caught:
        torch.empty(2**58)
    assert is_out_of_memory(caught.value)


def test_other_errors_are_not():
    assert not is_out_of_memory(RuntimeError("CUDA error: an illegal memory access"))
    assert not is_out_of_memory(InputError("There is no file named out of memory.mat"))
