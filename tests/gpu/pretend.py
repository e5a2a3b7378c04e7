"""A stand-in for a GPU: CPU tensors that say they are on it, and are as strict about it.

It finds a tensor or a generator left on the wrong device, and a tensor read by numpy without being
moved. As MPS, it refuses a float64, a copy into one, and an operation that has no kernel there.
It notes every call that would make the host wait. It says nothing about what a real kernel gives.
"""

from contextlib import nullcontext

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from tests.gpu.mps_kernels import OnlyMpsKernels

CPU = torch.device("cpu")
# CUDA lets these take CPU tensors beside its own.
MAY_MIX = {"copy_", "__getitem__", "__setitem__", "_has_compatible_shallow_copy_type"}
READS = {"item", "tolist", "numpy", "equal", "nonzero", "unique", "masked_select"}
READS |= {"__bool__", "__int__", "__float__", "__index__"}
IN_PLACE = {"__iadd__", "__isub__", "__imul__", "__itruediv__", "__iand__", "__ior__"}
PLACES = {Tensor.is_cpu: "cpu", Tensor.is_cuda: "cuda", Tensor.is_mps: "mps"}


class Far(Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __reduce_ex__(self, protocol):
        return self.detach().cpu().__reduce_ex__(protocol)

    def __deepcopy__(self, memo):
        copy = self.detach().clone().requires_grad_(self.requires_grad)
        vars(copy).update(vars(self))
        return copy


class PretendGpu(TorchFunctionMode):
    def __init__(self, kind="cuda"):
        super().__init__()
        self.device, self.waits, self.uploads = torch.device(kind, 0), [], 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, Tensor)]
        is_far = any(isinstance(x, Far) for x in tensors)
        if name == "__get__" and function.__self__ is Tensor.device:
            return self.device if is_far else CPU
        if name == "__get__" and function.__self__ in PLACES:
            return PLACES[function.__self__] == (self.device if is_far else CPU).type
        if name == "type_as":
            return self.move(*args)
        if name in ("tensor", "as_tensor") and isinstance(args[0], Tensor):
            return self.move(*args, **kwargs, copy=name == "tensor")
        if name in ("to", "cpu"):
            return self.move(*args, **kwargs | ({"device": CPU} if name == "cpu" else {}))
        if name == "pin_memory":
            return args[0].clone()
        if name == "_parse_to":
            return function(*args, **kwargs)
        if is_far and (name == "__array__" or (name == "numpy" and not kwargs.get("force"))):
            raise TypeError("can't convert a GPU's tensor to numpy")
        writes = name == "__setitem__" or name in IN_PLACE or (name[-1] == "_" != name[0])
        if is_far and writes and args and type(args[0]) is Tensor:
            if name not in MAY_MIX or any(isinstance(x, Far) for x in tree_leaves(args[1:-1])):
                raise RuntimeError(f"{name} found at least two devices")
            self.require_type(args[0].dtype)
            is_far = False
            self.waits.append(name)
        if is_far and any(not isinstance(x, Far) and x.ndim for x in tensors):
            indexes_a_near_tensor = name == "__getitem__" and not isinstance(args[0], Far)
            if name not in MAY_MIX or indexes_a_near_tensor:
                raise RuntimeError(f"{name} found at least two devices")
            is_far = isinstance(args[0], Far)
            self.waits.append(name)
        masked = name == "__getitem__" and any(x.dtype == torch.bool for x in tensors[1:])
        if kwargs.get("device") is not None:
            is_far, kwargs["device"] = torch.device(kwargs["device"]).type != "cpu", CPU
        if is_far and (masked or name in {*READS, "tensor", "as_tensor", "new_tensor"}):
            self.waits.append(name)
        if is_far and kwargs.get("generator") is not None:
            raise RuntimeError(f"{name} was given the CPU's generator")
        with OnlyMpsKernels() if is_far and self.device.type == "mps" else nullcontext():
            result = function(*args, **kwargs)
        return tree_map(self.far, result) if is_far else result

    def require_type(self, dtype):
        """Of a tensor on the device, or of one on the CPU that the device copies into."""
        if dtype in (torch.float64, torch.complex128) and self.device.type == "mps":
            raise TypeError("MPS has no float64")

    def far(self, x):
        if type(x) is Tensor:
            self.require_type(x.dtype)
            x.__class__ = Far
        return x

    def move(self, x, *targets, device=None, dtype=None, copy=False, non_blocking=False):
        for target in targets:
            if isinstance(target, Tensor):
                device, dtype = self.device if isinstance(target, Far) else CPU, target.dtype
            elif isinstance(target, torch.dtype):
                dtype = target
            elif isinstance(target, str | torch.device):
                device = target
        to_far = isinstance(x, Far) if device is None else torch.device(device).type != "cpu"
        if crosses := to_far != isinstance(x, Far):
            self.uploads += to_far
            self.waits += [] if to_far and non_blocking else ["to"]
        if isinstance(x, Far):
            self.require_type(dtype)
        moved = x.to(dtype or x.dtype, copy=copy or crosses)
        return self.far(moved) if to_far else moved
