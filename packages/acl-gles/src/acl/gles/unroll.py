"""Writes out the loops that a shader marks with UNROLL.

GLSL cannot ask for this, and a compiler that leaves such a loop rolled keeps its arrays in memory, not in registers.
"""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Mapping

_MOST_COPIES = 64
_LOOP = re.compile(r"UNROLL for \(int (\w+) = (\d+); \1 < ([^;]+); \1(?:\+\+| \+= (\w+))\) ")
_MACRO = re.compile(r"^#define (\w+) (.+)$", re.MULTILINE)
_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.floordiv}


def unroll(source: str) -> str:
    """A loop stays as it is where it is long, or where its bounds are not macros of whole-number arithmetic."""
    return _unroll(source, dict(_MACRO.findall(source)))


def _unroll(source: str, macros: Mapping[str, str]) -> str:
    pieces, position = [], 0
    while loop := _LOOP.search(source, position):
        counter, start, stop, step = loop.groups("1")
        end = _end_of_statement(source, loop.end())
        body = _unroll(source[loop.end() : end], macros)
        pieces.append(source[position : loop.start()])
        try:
            values = range(*(_evaluate(ast.parse(text, mode="eval").body, macros) for text in (start, stop, step)))
        except KeyError:
            values = None
        if values is None or len(values) > _MOST_COPIES:
            pieces.append(loop[0].removeprefix("UNROLL ") + body)
        else:
            pieces += [f"{{ const int {counter} = {value}; {body} }}\n" for value in values]
        position = end
    return "".join(pieces) + source[position:]


def _end_of_statement(source: str, start: int) -> int:
    if source[start] != "{":
        return source.index(";", start) + 1
    depth = 0
    for brace in re.compile("[{}]").finditer(source, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            break
    return brace.end()


def _evaluate(node: ast.expr, macros: Mapping[str, str]) -> int:
    match node:
        case ast.Constant(int(number)):
            return number
        case ast.Name(name):
            return _evaluate(ast.parse(macros[name], mode="eval").body, macros)
        case ast.BinOp(left, op, right):
            return int(_OPERATORS[type(op)](_evaluate(left, macros), _evaluate(right, macros)))
    raise KeyError(ast.unparse(node))
