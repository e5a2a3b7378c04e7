"""Every small change to a solution, made mechanically in its syntax tree."""

import ast
import copy
import inspect
import sys
import textwrap

import torch

OPERATORS = {
    ast.Add: [ast.Sub], ast.Sub: [ast.Add], ast.Mult: [ast.Div, ast.Add], ast.Div: [ast.Mult],
    ast.Pow: [ast.Mult], ast.Mod: [ast.FloorDiv], ast.FloorDiv: [ast.Mod],
    ast.BitOr: [ast.BitAnd, ast.BitXor],
    ast.Lt: [ast.LtE, ast.Gt], ast.LtE: [ast.Lt, ast.GtE],
    ast.Gt: [ast.GtE, ast.Lt], ast.GtE: [ast.Gt, ast.LtE],
    ast.Eq: [ast.NotEq], ast.Is: [ast.IsNot], ast.IsNot: [ast.Is],
}  # fmt: skip
PAIRS = [
    "sum mean",
    "min max",
    "amax amin",
    "minimum maximum",
    "any all",
    "zeros_like ones_like",
    "floor ceil",
    "exp log",
    "int round",
    "mean var",
    "tanh sigmoid",
    "modules children",
    "parameters buffers",
    "eval train",
    "isfinite isnan",
    "double float",
    "weight bias",
]
TWINS = {}
for pair in map(str.split, PAIRS):
    for name, other in (pair, pair[::-1]):
        TWINS.setdefault(name, []).append(other)


def detached(x):
    if isinstance(x, dict):
        return {key: detached(value) for key, value in x.items()}
    if type(x) in (list, tuple):
        return type(x)(map(detached, x))
    return x.detach() if torch.is_tensor(x) else x


def changed(node, **fields):
    node = copy.deepcopy(node)
    vars(node).update(fields)
    return node


def replacements(node, arguments):
    """(kind, new node) for one node."""
    if isinstance(node, ast.BinOp | ast.AugAssign):
        for operator in OPERATORS.get(type(node.op), []):
            yield "operator", changed(node, op=operator())
    if isinstance(node, ast.BinOp):
        yield from (("dropped term", side) for side in (node.left, node.right))
        if isinstance(node.op, ast.Sub | ast.Div | ast.Pow | ast.Mod):
            yield "swapped arguments", changed(node, left=node.right, right=node.left)
    if isinstance(node, ast.Compare):
        for i, old in enumerate(node.ops):
            for new in OPERATORS.get(type(old), []):
                yield "operator", changed(node, ops=[*node.ops[:i], new(), *node.ops[i + 1 :]])
    if isinstance(node, ast.UnaryOp):
        yield "operator", node.operand
    if isinstance(node, ast.IfExp):
        yield from (("dropped term", side) for side in (node.body, node.orelse))
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        x = node.value
        for value in [not x] if isinstance(x, bool) else {x + 1, x - 1, 2 * x, 0 * x} - {x}:
            yield "constant", ast.Constant(value)
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Name):
        for operator in (ast.Add, ast.Sub):
            yield "index", changed(node, slice=ast.BinOp(node.slice, operator(), ast.Constant(1)))
    if isinstance(node, ast.Call):
        for i in range(len(node.args) - 1):
            swapped = [*node.args[:i], node.args[i + 1], node.args[i], *node.args[i + 2 :]]
            yield "swapped arguments", changed(node, args=swapped)
        for i in range(len(node.keywords)):
            yield "dropped term", changed(node, keywords=node.keywords[:i] + node.keywords[i + 1 :])
        if isinstance(node.func, ast.Attribute):
            yield "dropped term", node.func.value
        if len(node.args) == 1 and not isinstance(node.args[0], ast.Starred):
            yield "dropped term", node.args[0]
    if isinstance(node, ast.Attribute):
        yield from (("operator", changed(node, attr=twin)) for twin in TWINS.get(node.attr, []))
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        yield from (
            ("operator", changed(node, id=twin))
            for twin in TWINS.get(node.id, [])
            if twin in ("min", "max", "int", "round")
        )
        if node.id in arguments:
            yield from (
                ("swapped arguments", changed(node, id=other))
                for other in arguments
                if other != node.id
            )
    if isinstance(node, ast.Assign | ast.AugAssign | ast.Expr | ast.If):
        yield "dropped term", ast.Pass()


def places(node, arguments=()):
    """(holder, key, node, the arguments in scope) for all that runs in a function's body."""
    if isinstance(node, ast.FunctionDef):
        arguments = [a.arg for a in (*node.args.args, *node.args.kwonlyargs) if a.arg != "self"]
    for field, value in ast.iter_fields(node):
        is_heading = isinstance(node, ast.FunctionDef | ast.ClassDef) and field != "body"
        if is_heading or field == "annotation" or isinstance(node, ast.Raise):
            continue
        holder, items = (
            (value, enumerate(value)) if isinstance(value, list) else (vars(node), [(field, value)])
        )
        for key, child in items:
            if isinstance(child, ast.AST):
                yield holder, key, child, arguments
                yield from places(child, arguments)


def mutants(exercise):
    """(kind, the changed line, the runnable mutant), each once."""
    solution = inspect.unwrap(exercise.solution)
    tree = ast.parse(textwrap.dedent(inspect.getsource(solution)))
    original = ast.unparse(tree)
    seen = {original}
    for holder, key, node, arguments in list(places(tree)):
        options = list(replacements(node, arguments))
        is_value = (
            isinstance(node, ast.Name | ast.BinOp | ast.Call | ast.Subscript) and key != "func"
        )
        is_value &= getattr(node, "id", "") not in ("torch", "math")
        if (
            exercise.differentiable
            and is_value
            and not isinstance(getattr(node, "ctx", None), ast.Store)
        ):
            options.append(("detach", ast.Call(ast.Name("detached", ast.Load()), [node], [])))
        for kind, new in options:
            holder[key] = new
            source = ast.unparse(tree)
            holder[key] = node
            if source not in seen:
                seen.add(source)
                names = vars(sys.modules[solution.__module__]) | {"detached": detached}
                exec(compile(source, "<mutant>", "exec"), names)
                pairs = zip(source.splitlines(), original.splitlines(), strict=False)
                now, before = next((a.strip(), b.strip()) for a, b in pairs if a != b)
                yield kind, f"without: {before}" if now == "pass" else now, names[solution.__name__]
