"""What compiled code does and reads. The source would not serve: a notebook's class has none, and
a file may have been edited since it was imported."""

import dis
import functools
import inspect
import itertools
import re
from bisect import bisect_left
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

# These come and go with the layout of the text, or with where a module was imported.
_FILLERS = ("NOP", "EXTENDED_ARG", "PUSH_NULL")
_LOADS = ("LOAD_FAST", "LOAD_DEREF", "LOAD_GLOBAL", "LOAD_NAME")
_NO_NEXT = ("JUMP_FORWARD", "JUMP_BACKWARD", "RERAISE", "RAISE_VARARGS")
READS_FILES = re.compile(r"open$|load|read|from_?file|genfromtxt|from_xml_path")
READS_VARIABLES = re.compile(r"environ$|getenv$")


class Op(NamedTuple):
    """One instruction. A jump's `value` is the index of the instruction that it goes to."""

    name: str
    value: Any
    jumps: bool = False


@functools.lru_cache(4096)
def operations(code: CodeType) -> list[Op]:
    """Without line numbers or docstrings. The ranges of its `try` blocks come last."""
    bytecode: Any = dis.Bytecode(code)
    kept: list[dis.Instruction] = []
    for op in bytecode:
        if op.opname == "STORE_NAME" and op.argval in ("__doc__", "__firstlineno__"):
            kept.pop()
        elif op.opname not in _FILLERS:
            kept.append(op)
    index = functools.partial(bisect_left, [op.offset for op in kept])
    return [
        Op(op.opname, index(op.argval), jumps=True)
        if op.opcode in dis.hasjrel
        else Op(op.opname.replace("LOAD_METHOD", "LOAD_ATTR"), _argument(op, code))
        for op in kept
    ] + [Op("TRY", tuple(map(index, entry[:3]))) for entry in bytecode.exception_entries]


def _argument(op: dis.Instruction, code: CodeType) -> Any:
    # Python 3.11 does not look up the names of a call's keywords.
    return code.co_consts[op.arg or 0] if op.opcode in dis.hasconst else op.argval


def all_operations(code: CodeType) -> Iterator[Op]:
    """Its own, and those of the functions, classes and comprehensions inside it."""
    for op in operations(code):
        yield op
        if isinstance(op.value, CodeType):
            yield from all_operations(op.value)


def names(code: CodeType, *kinds: str) -> list[str]:
    return sorted({op.value for op in all_operations(code) if op.name in kinds})


def uses(code: CodeType, variable: str) -> set[Op]:
    """The instructions that come just after it is loaded."""
    pairs = itertools.pairwise(all_operations(code))
    return {after for op, after in pairs if _loads(op, variable)}


def attribute_uses(code: CodeType) -> tuple[set[str], set[str]]:
    """The attributes that it reads, and those that it only adds to, by `+=` or `.append`."""
    ops, read, added_to = list(all_operations(code)), set[str](), set[str]()
    for before, op, after in zip(ops, ops[1:], ops[2:], strict=False):
        if op.name == "LOAD_ATTR":
            adds = before == Op("COPY", 1) or after == Op("LOAD_ATTR", "append")
            (added_to if adds else read).add(op.value)
    return read, added_to


@functools.lru_cache(256)
def transient_attributes(kind: type) -> tuple[set[str], set[str]]:
    """Of an environment's class: what no episode inherits, and counters that it never reads.

    The first is whatever `reset` overwrites unread on every path, and what `render` keeps.
    """
    stored, drawn, read, added_to = (set[str]() for _ in range(4))
    for base in kind.__mro__:
        for name, member in vars(base).items():
            if code := _code(member):
                stored.update(own := names(code, "STORE_ATTR"))
                drawn.update(own if name in ("render", "_render_gui") else ())
                reads, adds = attribute_uses(code)
                read, added_to = read | reads, added_to | adds
    reset = {name for name in stored if _first_use(kind, "reset", name) == "write"}
    return reset | {x for x in drawn if _first_use(kind, "step", x) != "read"}, added_to - read


def _code(member: Any) -> CodeType | None:
    function = member.fget if isinstance(member, property) else member
    return inspect.unwrap(function).__code__ if inspect.isfunction(function) else None


def _first_use(kind: type, method: str, attribute: str, skip: int = 0, depth: int = 6) -> str:
    """Gives "read" if any path reads `self.attribute` first, and "write" if all write it first."""
    codes = [_code(vars(base)[method]) for base in kind.__mro__ if method in vars(base)][skip:]
    if not codes or not (code := codes[0]) or not code.co_argcount:
        return ""
    if not depth:
        return "read"
    ops, waiting, seen, result = operations(code), [1], set(), "write"
    calls_super = "super" in code.co_names
    while waiting:
        if (i := waiting.pop()) in seen:
            continue
        seen.add(i)
        op, use = ops[i], ""
        on_self = _loads(ops[i - 1], code.co_varnames[0])
        if op.value == attribute and op.name == "LOAD_ATTR":
            use = "read"
        elif op.value == attribute and op.name == "STORE_ATTR" and on_self:
            use = "write"
        elif op.name == "LOAD_ATTR" and on_self:
            use = _first_use(kind, op.value, attribute, 0, depth - 1)
        elif op.name in ("LOAD_ATTR", "LOAD_SUPER_ATTR") and op.value == method and calls_super:
            use = _first_use(kind, method, attribute, skip + 1, depth - 1)
        if use == "read":
            return use
        if op.name.startswith("RETURN"):
            result = ""
        elif not use:
            waiting += [op.value] * op.jumps + [i + 1] * (not op.name.startswith(_NO_NEXT))
    return result


def _loads(op: Op, variable: str) -> bool:
    last = op.value[-1] if isinstance(op.value, tuple) and op.value else op.value
    return any(kind in op.name for kind in _LOADS) and last == variable
