"""Which operations MPS lacks, from the table of kernels that the installed torch was built from."""

import functools
from importlib.resources import files

import pytest
from torch.utils._python_dispatch import TorchDispatchMode


@functools.cache
def lacking():
    yaml = pytest.importorskip("yaml")  # a GPU machine may have only torch, numpy and pytest
    table = files("torchgen") / "packaged/ATen/native/native_functions.yaml"
    entries = {x["func"].split("(")[0]: x for x in yaml.load(table.read_bytes(), yaml.CSafeLoader)}

    def backends(entry):
        own = {key for keys in entry.get("dispatch", ()) for key in keys.split(", ")}
        delegate = entry.get("structured_delegate")
        return own | backends(entries[delegate]) if delegate else own

    serving = {"MPS", "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional"}
    found = {name: backends(entry) for name, entry in entries.items()}
    return {name for name, own in found.items() if "CPU" in own and not own & serving}


class OnlyMpsKernels(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function.name().removeprefix("aten::") in lacking():
            raise NotImplementedError(f"MPS has no kernel for {function.name()}")
        return function(*args, **(kwargs or {}))
