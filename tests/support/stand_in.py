"""A stand-in for a GPU: its tensors claim another device, and compute on the CPU.

It notes what CUDA or MPS would refuse or misread, with the line of the package that did it.
"""

import traceback
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

import napari_psr_sci

DEVICE = torch.device("meta")
"""The only other device that every build of torch knows."""
_PACKAGE = Path(napari_psr_sci.__file__).parent
_aten = torch.ops.aten
_INDEXING = {_aten.index, _aten.index_put, _aten.index_put_, _aten._index_put_impl_}
_SIZED_BY_VALUES = {_aten._local_scalar_dense, _aten.nonzero, _aten.masked_select, _aten.equal}
paused = _disable_current_modes
"""For work on the CPU, which the stand-in would slow down."""


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, real):
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, real.shape, real.stride(), real.storage_offset(), dtype=real.dtype, device=DEVICE
        )
        tensor.real_values = real
        return tensor

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        return StandIn().__torch_dispatch__(op, types, args, kwargs)

    def __deepcopy__(self, _):
        copy = self.detach().clone()
        is_parameter = isinstance(self, torch.nn.Parameter)
        return torch.nn.Parameter(copy, self.requires_grad) if is_parameter else copy

    def __repr__(self):
        return f"Remote({self.real_values})"


class StandIn(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.faults, self.operations, self._capturing = set(), 0, False

    @contextmanager
    def running(self):
        with _HostData(), self:
            yield self

    @contextmanager
    def capturing(self):
        """As for a CUDA graph, in which nothing may wait for the host, or be copied from it."""
        self._capturing = True
        try:
            yield
        finally:
            self._capturing = False

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        remote = any(isinstance(each, Remote) for each in tensors)
        stays = kwargs["device"] == DEVICE if kwargs.get("device") else remote
        if not (remote or stays):
            return op(*args, **kwargs)
        self.operations += 1
        self._check(op.overloadpacket, args, kwargs, tensors, stays)
        if kwargs.get("device"):
            kwargs["device"] = torch.device("cpu")
        real_args, kwargs = tree_map_only(Remote, lambda each: each.real_values, (args, kwargs))
        result = op(*real_args, **kwargs)
        if op._schema.name.endswith("_"):
            return args[0]
        if stays and any(getattr(e, "dtype", None) == torch.float64 for e in tree_leaves(result)):
            self._note("float64")
        return tree_map_only(torch.Tensor, Remote, result) if stays else result

    def _check(self, op, args, kwargs, tensors, stays):
        # A GPU takes a lone number from the CPU, and indices too.
        local = [each for each in tensors if not isinstance(each, Remote) and each.ndim]
        indexes = op in _INDEXING and isinstance(args[0], Remote)
        if indexes and any(each is args[-1] for each in local):
            self._note("mixed devices")
        if local and not indexes and op not in (_aten.copy_, _aten._to_copy):
            self._note("mixed devices")
        if kwargs.get("generator") is not None:
            self._note("the CPU's generator")
        by_flags = indexes and any(
            each is not None and each.dtype == torch.bool for each in args[1]
        )
        if self._capturing and (local or not stays or by_flags or op in _SIZED_BY_VALUES):
            self._note("a wait for the host")
        if op is _aten.convolution:
            image, weight = args[:2]
            if not weight.is_contiguous():
                self._note("weights that are not contiguous")
            if image.stride(1) == 1 < image.stride(3) > image.shape[1]:
                self._note("a slice of a channels-last image")

    def _note(self, fault):
        ours = [f for f in traceback.extract_stack() if Path(f.filename).is_relative_to(_PACKAGE)]
        self.faults.add(fault + "".join(f" at {f.filename}:{f.lineno}" for f in ours[-1:]))


class _HostData(TorchFunctionMode):
    """torch moves Python's and numpy's data to a device without its dispatcher."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(function, "__name__", "")
        if name in ("tensor", "as_tensor") and kwargs.get("device") == DEVICE:
            return function(*args, **kwargs | {"device": None}).to(DEVICE)
        if args and isinstance(tensor := args[0], Remote):
            if name == "new_tensor":
                return torch.tensor(args[1], dtype=kwargs.get("dtype", tensor.dtype)).to(DEVICE)
            if name == "tolist":
                return tensor.cpu().tolist()
            if name == "__getitem__" and isinstance(args[1], list | np.ndarray):
                return tensor[torch.tensor(args[1])]
            if name == "__setitem__" and isinstance(args[2], int | float):
                args = tensor, args[1], tensor.new_full((), args[2])
        return function(*args, **kwargs)
