"""The reference: Markdown pages from the signatures and docstrings of the public names.

Sphinx's autodoc would read the docstrings as reStructuredText, which they are not.
"""

import ast
import dataclasses
import functools
import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from ..slides.markup import fenced

_PACKAGE = __name__.partition(".")[0]
_HEADINGS = {
    "blocks": "Building blocks",
    "envs": "Environments",
    "checking": "The checker",
    "course": "The checker",
    "experiments": "Experiments",
}


def api_pages() -> dict[str, str]:
    """Each page's text, by its file's name."""
    library, reference, agents, course = (
        importlib.import_module(_PACKAGE + name)
        for name in ("", ".reference", ".agents", ".course")
    )
    each_agent = (getattr(agents, name) for name in agents.__all__)
    return {
        "api/library.md": _library(library),
        "api/reference.md": _module(reference, "#"),
        "api/agents.md": _module(agents, "#") + "".join(_module(a, "##") for a in each_agent),
        "api/course.md": _module(course, "#"),
    }


def _library(library: ModuleType) -> str:
    groups: dict[str, list[str]] = {heading: [] for heading in _HEADINGS.values()}
    for name, thing in _public(library):
        layer = thing.__module__.split(".")[1]
        groups.setdefault(_HEADINGS.get(layer, layer.capitalize()), []).append(_entry(name, thing))
    return (
        f"# `{_PACKAGE}`\n\n```{{py:module}} {_PACKAGE}\n```\n\n"
        f"Every name here is reached as `import {_PACKAGE} as rl`. The manual has "
        "[a guide to them](../docs/library.md).\n\n"
    ) + "".join(f"## {heading}\n\n{''.join(entries)}" for heading, entries in groups.items())


def _module(module: ModuleType, level: str) -> str:
    name = module.__name__
    title = name if level == "#" else name.rpartition(".")[2]
    entries = "".join(_entry(*pair) for pair in _public(module))
    return f"{level} `{title}`\n\n```{{py:module}} {name}\n```\n\n{_prose(module)}\n\n{entries}"


def _public(module: ModuleType) -> Iterator[tuple[str, Any]]:
    for name in sorted(module.__all__, key=str.lower):
        if not inspect.ismodule(thing := getattr(module, name)):
            yield name, thing


def _entry(name: str, thing: Any) -> str:
    if not inspect.isclass(thing):
        return _directive("function", name + _signature(thing), _prose(thing))
    if issubclass(thing, Exception):
        return _directive("exception", name, _prose(thing))
    fields = _fields(thing)
    option = "\n:single-line-parameter-list:" if fields else ""  # they have a line each below
    body = "\n\n".join([_prose(thing), fields, *_members(thing)])
    return _directive("class", name + _signature(thing) + option, body)


def _members(cls: type) -> Iterator[str]:
    """Inherited ones too, since most base classes are private, but not those of torch."""
    for name, member in inspect.getmembers(cls):
        function = getattr(member, "fget", None) or getattr(member, "func", member)
        is_ours = str(getattr(function, "__module__", "")).startswith(_PACKAGE)
        if name.startswith("_") or not is_ours:
            continue
        if isinstance(member, property | functools.cached_property):
            yield _directive("property", name, _prose(function))
        elif inspect.isroutine(member):
            yield _directive("method", name + _signature(member), _prose(function))
        else:
            yield _directive("attribute", name, "")


def _fields(cls: type) -> str:
    """A dataclass's fields as they are written, because their comments say what they mean."""
    if not dataclasses.is_dataclass(cls):
        return ""
    lines = []
    for base in filter(dataclasses.is_dataclass, reversed(cls.__mro__)):
        text = inspect.getsource(base).splitlines()
        for node in _definition(base).body:
            if isinstance(node, ast.AnnAssign) and not ast.unparse(node.target).startswith("_"):
                lines += text[node.lineno - 1 : node.end_lineno]
    code = textwrap.dedent("\n".join(lines))
    return f"```python\n{code}\n```" if "#" in code else ""


def _signature(thing: Any) -> str:
    """With the types as they are written: once evaluated, an alias can fill several lines."""
    written = _definition(thing.__init__ if inspect.isclass(thing) else thing)
    types = {
        node.arg: _Verbatim(ast.unparse(node.annotation))
        for node in (ast.walk(written.args) if written else ())
        if isinstance(node, ast.arg) and node.annotation
    }
    parameters = [
        p.replace(annotation=types.get(p.name, p.empty), default=_default(p.default))
        for p in inspect.signature(thing).parameters.values()
        if p.name != "self"
    ]
    returns = written and written.returns and not inspect.isclass(thing)
    arrow = f" -> {ast.unparse(written.returns)}" if returns else ""
    return f"{inspect.Signature(parameters)}{arrow}"


class _Verbatim(str):
    __repr__ = str.__str__


def _default(value: Any) -> Any:
    """A function goes by its name, since its repr holds an address."""
    is_named = callable(value) and hasattr(value, "__name__")
    return _Verbatim(value.__name__) if is_named and value is not inspect.Parameter.empty else value


def _definition(thing: Any) -> Any:
    """Its syntax tree, or None for what has no source, such as a dataclass's `__init__`."""
    try:
        return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]
    except (OSError, TypeError):
        return None


def _prose(thing: Any) -> str:
    """Only backticks and indented blocks are markup. The stars of an equation stay stars."""
    text = inspect.cleandoc(thing.__doc__ or "")
    if hasattr(thing, "__dataclass_fields__") and text.startswith(f"{thing.__name__}("):
        return ""  # Python wrote it, from the signature
    return "\n\n".join(
        paragraph
        if paragraph.startswith("    ")
        else re.sub(r"(`[^`]*`)|[\\*_<>\[\]$#&|%+-]", lambda m: m[1] or f"\\{m[0]}", paragraph)
        for paragraph in text.split("\n\n")
    )


def _directive(kind: str, signature: str, body: str) -> str:
    return fenced(f"\n{body}", f"{{py:{kind}}} {signature}") + "\n\n"
