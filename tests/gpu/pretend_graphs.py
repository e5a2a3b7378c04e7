"""A stand-in for CUDA graphs, with their rules: recording computes nothing and may not touch the
host, and a replay runs the same kernels on the same memory, with no Python in between."""

from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class Stream:
    def __init__(self, device=None):
        pass

    def wait_stream(self, other):
        pass


class Graph(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls, self.overwritten, self.replays = [], [], 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        for declared, given in zip(function._schema.arguments, args, strict=False):
            if declared.alias_info and declared.alias_info.is_write:
                self.overwritten += [(x.data, x.clone()) for x in tree_leaves(given)]
        result = function(*args, **kwargs)
        if not function.is_view:
            self.calls.append((function, args, kwargs, result))
        return result

    def undo(self):
        for x, before in reversed(self.overwritten):
            x.copy_(before)

    def replay(self):
        self.replays += 1
        with torch.no_grad(), torch._C.DisableTorchFunction():
            for function, args, kwargs, result in self.calls:
                fresh = tree_leaves(function(*args, **kwargs))
                for old, new in zip(tree_leaves(result), fresh, strict=True):
                    if isinstance(old, Tensor) and old.data_ptr() != new.data_ptr():
                        old.data.copy_(new)


def pretend_graphs(patch, gpu):
    """Returns the list of graphs that will have been recorded."""
    graphs = []

    @contextmanager
    def record(graph, stream):
        before = len(gpu.waits), gpu.uploads
        try:
            with graph:
                yield
        finally:
            with torch._C.DisableTorchFunction():
                graph.undo()
        if (len(gpu.waits), gpu.uploads) != before:
            raise RuntimeError(f"operation not permitted when capturing: {gpu.waits[before[0] :]}")
        graphs.append(graph)

    stand_ins = {"Stream": Stream, "current_stream": Stream, "stream": nullcontext}
    stand_ins |= {"CUDAGraph": Graph, "graph": record, "get_device_name": lambda *_: "pretend"}
    for name, stand_in in stand_ins.items():
        patch.setattr(torch.cuda, name, stand_in)
    # Adam asks C++ where its tensors are, and would move its learning rate to the real answer.
    group = torch.optim.Optimizer._group_tensors_by_device_and_dtype

    def grouped(tensors, **options):
        found = group(tensors, **options)
        return {(tensors[0][0].device, dtype): own for (_, dtype), own in found.items()}

    patch.setattr(torch.optim.Optimizer, "_group_tensors_by_device_and_dtype", grouped)
    return graphs
