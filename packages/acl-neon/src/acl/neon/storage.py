"""What a compiled file holds in place of this back end's objects, and how they are made again."""

from __future__ import annotations

import functools
from collections import namedtuple
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from acl.core.lazy import restorer

from .machine import Budget, instruction_set, l2_bytes
from .machine import budget_for as budget_for
from .runtime.image import Operands
from .runtime.kernel import Kernel, Recorded
from .runtime.routine import Routine, SizeTable
from .ukernels.table import GemmKernel, InstructionSet


def processor(device: str | None) -> tuple[str, tuple[tuple[int, int], ...], int]:
    """All about the processor that lowering goes by, apart from its threads."""
    isa = instruction_set(device)
    return isa.name, tuple((int(kernel.left), int(kernel.packer)) for kernel in isa.gemm_kernels), l2_bytes()


def substitute(
    thing: Any, device: str | None, given: Callable[[str], object]
) -> tuple[Callable[..., Any], Sequence[Any], dict[str, Any] | None] | None:
    """A restorer, with its arguments and keywords. `given(name)` stands for what only the reading process has."""
    match thing:
        case Recorded():
            keywords = thing.keywords and {name: _bare(value) for name, value in thing.keywords.items()}
            arguments = list(map(_bare, thing.arguments))
            if isinstance(thing, Operands):  # it takes its views by position, and plain tuples are quickest to read
                arguments = [tuple(each) if isinstance(each, tuple) else each for each in arguments]
            return type(thing), arguments, keywords
        case Routine():
            return (
                routine,
                (thing.kernels, thing.table, vars(thing.buffers), given("budget"), given("workspaces")),
                None,
            )
        case type() if issubclass(thing, tuple) and thing.__module__ == __name__:
            return named_tuple, (vars(thing)["_fields"],), None
        case InstructionSet():
            return named_set, (thing.name,), None
        case GemmKernel():
            isa = instruction_set(device)
            return gemm_kernel, (isa, isa.gemm_kernels.index(thing)), None
    return None


def _bare(argument: Any) -> Any:
    """Without the classes that would import all of the lowering."""
    if isinstance(argument, int) and type(argument).__module__.startswith("acl.neon."):  # an enum of Cython's
        return int(argument)
    if type(argument) in (tuple, list):
        return type(argument)(map(_bare, argument))
    if isinstance(argument, tuple) and hasattr(argument, "_fields"):
        return named_tuple(argument._fields)(*map(_bare, argument))
    return argument


@restorer
@functools.cache
def named_tuple(fields: tuple[str, ...]) -> Any:
    return namedtuple("Fields", fields)


@restorer
def routine(
    kernels: Sequence[Kernel], table: SizeTable, buffers: dict[str, Any], budget: Budget, workspaces: list[object]
) -> Routine:
    namespace: Any = SimpleNamespace(**buffers)
    made = Routine(kernels, table, namespace, budget)
    made.workspaces = workspaces
    return made


@restorer
def named_set(name: str) -> InstructionSet:
    return instruction_set(name)


@restorer
def gemm_kernel(isa: InstructionSet, row: int) -> GemmKernel:
    return isa.gemm_kernels[row]
