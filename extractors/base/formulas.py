"""Arithmetic in configuration files, evaluated over an allow-listed syntax tree."""

import ast
import functools
import operator
import re
import threading
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from extractors.base.errors import quoted

# Past any real formula, and short of Python's limit on recursion.
MAX_LENGTH = 1000
MAX_NODES = 400
# In Python 3.11.7, ast.parse fails now and then in two threads at once (CPython gh-106905).
_ONE_PARSER = threading.Lock()

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS = {"min": "minimum", "max": "maximum"}  # numpy's names
_STRUCTURE = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.BoolOp, ast.And, ast.Or, ast.Name, ast.Load)


@dataclass(frozen=True)
class Formula:
    tree: ast.expr

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        """The variables, in order of first use."""
        return tuple(dict.fromkeys(_names(self.tree)))

    def evaluate(self, values: Mapping[str, Any]) -> Any:
        """Values may be numbers, text or numpy arrays."""
        return _evaluate(self.tree, values)

    @functools.cached_property
    def divisor(self) -> "Formula":
        """What a ratio is a ratio to: `seconds` in `bytes / seconds / 1e9`. One for all else."""
        node = self.tree
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
            if _names(node.right):
                return Formula(node.right)
            node = node.left
        return Formula(ast.Constant(1))

    def substitute(self, parts: Mapping[str, "Formula"]) -> "Formula":
        return Formula(_substitute(self.tree, parts))

    def __str__(self) -> str:
        return re.sub(r"\b1(0{6,})\.0\b", lambda m: f"1e{len(m[1])}", ast.unparse(self.tree))


@functools.lru_cache(maxsize=8192)
def variable(name: str) -> Formula:
    """The name need not be an identifier, which lets a formula print perf's event names."""
    return Formula(ast.Name(name, ast.Load()))


@functools.lru_cache(maxsize=4096)
def parse(text: str) -> Formula:
    """Raises ValueError for anything but arithmetic, comparisons, min and max."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"a formula may have at most {MAX_LENGTH} characters")
    try:
        with _ONE_PARSER, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ValueError(f"cannot read {quoted(text)} as a number or formula") from None
    nodes = list(ast.walk(tree))
    if len(nodes) > MAX_NODES:
        raise ValueError(f"a formula may have at most {MAX_NODES} terms")
    if not all(map(_is_allowed, nodes)):
        raise ValueError(
            f"{quoted(text)} may use only numbers, names, + - * / // %, comparisons, "
            "and, or, not, min and max"
        )
    return Formula(tree)


def _is_allowed(node: ast.AST) -> bool:
    if isinstance(node, ast.Constant):
        return isinstance(node.value, int | float | str)
    if isinstance(node, ast.Call):
        return getattr(node.func, "id", "") in _FUNCTIONS and bool(node.args) and not node.keywords
    return isinstance(node, _STRUCTURE) or type(node) in _OPERATORS


def _names(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Name):
        return [node.id]
    children = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    return [name for child in children for name in _names(child)]


def _substitute(node: Any, parts: Mapping[str, Formula]) -> Any:
    if isinstance(node, ast.Name) and node.id in parts:
        return parts[node.id].tree
    if isinstance(node, list):
        return [_substitute(child, parts) for child in node]
    if isinstance(node, ast.AST):
        return type(node)(
            **{key: _substitute(value, parts) for key, value in ast.iter_fields(node)}
        )
    return node


def _evaluate(node: ast.expr, values: Mapping[str, Any]) -> Any:
    match node:
        case ast.Constant():
            return node.value
        case ast.Name():
            return values[node.id]
        case ast.UnaryOp():
            return _OPERATORS[type(node.op)](_evaluate(node.operand, values))
        case ast.BinOp():
            left, right = _evaluate(node.left, values), _evaluate(node.right, values)
            if isinstance(left, str) or isinstance(right, str):
                raise TypeError("text can only be compared")
            return _OPERATORS[type(node.op)](left, right)
        case ast.Call(func=ast.Name(id=name)):
            import numpy as np  # here, so that sizes can be parsed without it

            function = getattr(np, _FUNCTIONS[name])
            return functools.reduce(function, (_evaluate(a, values) for a in node.args))
        case ast.BoolOp():
            combine = all if isinstance(node.op, ast.And) else any
            return combine(_evaluate(operand, values) for operand in node.values)
        case ast.Compare():
            sides = [_evaluate(side, values) for side in (node.left, *node.comparators)]
            pairs = zip(node.ops, sides, sides[1:], strict=False)
            return all(_OPERATORS[type(op)](left, right) for op, left, right in pairs)
    raise AssertionError(f"parse() let {node!r} through")
