"""Free sizes as instructions, which give their values in any run."""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar

from . import polynomials
from .opcodes import OPERATIONS, Opcode
from .polynomials import Polynomial
from .size import FreeRange, Size, apply, estimate
from .trace import Trace

Numbers = tuple[int, ...]  # what a run's free sizes are computed from: the inputs' free extents, and some data

T = TypeVar("T")


class Formulas:
    """Computes `sizes`, all of one trace, in a list of registers.

    The list starts as a run's numbers and then `constants`. Each of `instructions` is (opcode, result, left, right),
    and `results` has the register of each size. `planned` are the numbers of the run that was planned.
    """

    def __init__(self, sizes: Iterable[int | Size]) -> None:
        sizes = list(sizes)
        self._trace = next((size.trace for size in sizes if isinstance(size, Size)), None) or Trace(())
        self.planned: Numbers = self._trace.numbers
        self.constants: list[int] = []
        self.instructions: list[tuple[Opcode, int, int, int]] = []
        self._registers: dict[object, int] = {polynomials.atom(index): index for index in range(len(self.planned))}
        self.results = [self._sum(size.terms) if isinstance(size, Size) else self._constant(size) for size in sizes]
        del self._registers, self._trace

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_steps"}

    @functools.cached_property
    def _steps(self) -> list[tuple[Any, ...]]:
        return [(OPERATIONS[opcode], *registers) for opcode, *registers in self.instructions]

    def evaluate(self, numbers: Sequence[int]) -> list[int]:
        return self._run(self._steps, numbers)

    def translate(self, symbols: Sequence[int]) -> list[int]:
        """The same sizes in another trace, where `symbols` stand for this one's numbers."""
        return self._run([(functools.partial(apply, opcode), *rest) for opcode, *rest in self.instructions], symbols)

    def _run(self, steps: Sequence[Any], numbers: Sequence[int]) -> list[int]:
        registers = [*numbers[: len(self.planned)], *self.constants]
        for operation, result, left, right in steps:
            registers[result] = operation(registers[left], registers[right])
        return [registers[result] for result in self.results]

    def _constant(self, number: int) -> int:
        if number not in self._registers:
            self._registers[number] = self._new_register(number)
        return self._registers[number]

    def _new_register(self, content: int = 0) -> int:
        self.constants.append(content)
        return len(self.planned) + len(self.constants) - 1

    def _emit(self, opcode: Opcode, left: int, right: int) -> int:
        if (key := (opcode, left, right)) not in self._registers:
            self._registers[key] = self._new_register()
            self.instructions.append((opcode, self._registers[key], left, right))
        return self._registers[key]

    def _sum(self, polynomial: Polynomial) -> int:
        if polynomial not in self._registers:
            terms = [self._term(atoms, coefficient) for atoms, coefficient in polynomial] or [self._constant(0)]
            self._registers[polynomial] = functools.reduce(functools.partial(self._emit, Opcode.ADD), terms)
        return self._registers[polynomial]

    def _term(self, atoms: polynomials.Monomial, coefficient: int) -> int:
        factors = [*map(self._atom, atoms), *([self._constant(coefficient)] if coefficient != 1 or not atoms else [])]
        return functools.reduce(functools.partial(self._emit, Opcode.MULTIPLY), factors)

    def _atom(self, atom: int) -> int:
        pending = [atom]  # a long chain of definitions would overflow Python's stack
        while pending:
            if polynomials.atom(pending[-1]) in self._registers:
                pending.pop()
                continue
            opcode, left, right = self._trace.definitions[pending[-1]]
            used = {each for atoms, _ in (*left, *right) for each in atoms}
            if missing := [each for each in used if polynomials.atom(each) not in self._registers]:
                pending += missing
            else:
                self._registers[polynomials.atom(pending.pop())] = self._emit(opcode, self._sum(left), self._sum(right))
        return self._registers[polynomials.atom(atom)]


class _Unsimplified(Size):
    """A guard would else be simplified by the very equality that it checks."""

    @property
    def terms(self) -> Polynomial:
        return self._terms


class Guards:
    """All that a trace has assumed. Making this closes the trace, since a later assumption would go unchecked."""

    def __init__(self, trace: Trace) -> None:
        trace.is_closed = True
        trace.memo.clear()
        cores = list(trace.bounds | trace.excluded)
        self._count = len(trace.numbers)
        self._formulas = Formulas([_Unsimplified(trace, core) for core in cores])
        self._conditions = [
            (*(trace.bounds.get(core) or trace.range_of(core)), trace.excluded.get(core, ())) for core in cores
        ]

    def hold(self, numbers: Numbers) -> bool:
        if len(numbers) != self._count:
            return False
        try:
            values = self._formulas.evaluate(numbers)
        except (ArithmeticError, ValueError):
            return False
        for value, (low, high, excluded) in zip(values, self._conditions):
            if not low <= value <= high or value in excluded:
                return False
        return True


class Template(Generic[T]):
    """Tuples, lists, ranges and dataclasses that hold free sizes, from which those of any run are made."""

    def __init__(self, thing: T) -> None:
        sizes: list[Size] = []
        self._thing, self._build = thing, _builder(thing, sizes)
        self._formulas = Formulas(sizes)
        self.planned = self._formulas.planned

    def at(self, numbers: Sequence[int]) -> T:
        return self._build(self._formulas.evaluate(numbers)) if self._build else self._thing

    def translate(self, symbols: Sequence[int]) -> T:
        """As `Formulas.translate`."""
        return self._build(self._formulas.translate(symbols)) if self._build else self._thing


def is_free(thing: object) -> bool:
    """Whether a size, or anything that a `Template` takes, depends on the run."""
    return _builder(thing, []) is not None


def as_planned(thing: T) -> T:
    """Anything that a `Template` takes, with each size as its `estimate`. No guard."""
    return _with_each(thing, estimate)


def as_fixed(thing: T) -> T:
    """As `as_planned`, with the guards that fix its sizes."""
    return _with_each(thing, int)


def _with_each(thing: T, number: Callable[[Size], int]) -> T:
    sizes: list[Size] = []
    build = _builder(thing, sizes)
    return build(list(map(number, sizes))) if build else thing


def _builder(thing: Any, sizes: list[Size]) -> Callable[[Sequence[int]], Any] | None:
    """What makes `thing` from the values of `sizes`, to which its own are added. None if it has none."""
    if isinstance(thing, Size):
        sizes.append(thing)
        return operator.itemgetter(len(sizes) - 1)
    make: Callable[[list[Any]], Any]
    if isinstance(thing, tuple | list):
        parts, make = thing, type(thing)
    elif isinstance(thing, FreeRange):
        parts, make = (thing.start, thing.stop, thing.step), lambda ends: range(*ends)
    elif dataclasses.is_dataclass(thing):
        parts, make = tuple(vars(thing).values()), functools.partial(_with_fields, thing)
    else:
        return None
    builders = [None if type(part) in (int, float) else _builder(part, sizes) for part in parts]
    if not any(builders):
        return None
    return lambda values: make([build(values) if build else part for build, part in zip(builders, parts)])


def _with_fields(thing: object, fields: list[Any]) -> object:
    copy = object.__new__(type(thing))
    vars(copy).update(zip(vars(thing), fields))
    return copy
