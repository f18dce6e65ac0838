"""Decides which back end runs each node, and splits a program where that changes."""

from __future__ import annotations

import functools
import heapq
import itertools
import os
import sys
from collections.abc import Mapping, Sequence

from acl.core import (
    Backend,
    DeviceError,
    Node,
    NoDeviceError,
    NotInstalledError,
    Program,
    UnsupportedError,
    Value,
)
from acl.core.errors import printable
from acl.core.ir.builder import decomposed
from acl.core.ops import Operator
from acl.core.reference import ReferenceBackend
from acl.core.rewrites.rewriter import Rewriter

from . import registry
from .graph import NumbersNeeded
from .options import Options

# A CPU does this many multiply-adds in about the time that a GPU takes to receive a job and answer it.
_LEAST_WORK_FOR_A_GPU = 50_000_000
_GPU_DEVICE_FILES = ("render", "nvidia", "mali", "kgsl", "kfd", "galcore", "pvr", "dxg", "accel", "apex")  # prefixes
_MAX_LISTED_REFUSALS = 50


class HostBackend(ReferenceBackend):
    """NumPy, where it stands in for a back end that lacks an index operator."""

    name = "host"
    plans_ahead = True


class Placer:
    """Opens a model's back ends, each at most once. A named target that cannot be opened is an error at once."""

    def __init__(self, options: Options) -> None:
        self._devices: Mapping[str, object] = options.device
        self._opened: dict[str, Backend | NotInstalledError | DeviceError] = {}
        self._host = HostBackend()
        self.used: set[Backend] = set()  # apart from the host
        _require_known([*options.target, *self._devices])
        self._preferred = None if "auto" in options.target else self._open_listed(options.target)
        self.plans_ahead = all(backend.plans_ahead for backend in self._preferred or ())  # of all that were used

    def decompose(self, program: Program) -> Program:
        """Take a node apart where a back end that refuses it runs its parts, or where none runs it whole."""
        candidates = functools.cache(lambda hint: self._candidates(hint, program))

        def rule(rw: Rewriter, node: Node) -> Sequence[Value] | None:
            backends = _suited(node, candidates(node.target))
            refusing = list(itertools.takewhile(lambda backend: not backend.validate(node), backends))
            if not refusing or (parts := decomposed(node)) is None:
                return None
            enough = any if node.op.is_fusion else all
            if any(enough(map(backend.validate, parts)) for backend in refusing) or (
                refusing == backends
                and all(part.may_run_on_host or any(backend.validate(part) for backend in backends) for part in parts)
                and not node.may_run_on_host
            ):
                return node.op.decompose(rw, node.inputs)
            return None

        composite = {type(node.op) for node in program.nodes if type(node.op).decompose is not Operator.decompose}
        return Rewriter.exhaust(program, {kind: [rule] for kind in composite}) if composite else program

    def split(self, program: Program) -> list[tuple[Backend, Program]]:
        """Programs that together compute `program`, in an order in which they can run."""
        places = self._place(program)
        backends = set(places.values())
        self.used |= backends - {self._host}
        ends = [value.info for value in (*program.inputs, *program.outputs)]
        if len(backends) == 1 and all(
            info.size and info.data_type in backend.data_types for backend in backends for info in ends
        ):
            return [(backends.pop(), program)]
        groups = _group(program, places)
        return [(places[nodes[0]], part) for nodes, part in zip(groups, _cut(program, groups))]

    def _place(self, program: Program) -> dict[Node, Backend]:
        candidates: dict[str | None, Sequence[Backend]] = {}
        places: dict[Node, Backend] = {}
        homes: dict[Value, Backend] = {}
        refusals = []
        for node in program.nodes:
            if node.target not in candidates:
                candidates[node.target] = self._candidates(node.target, program)
            backends = _suited(node, candidates[node.target])
            if node.op.is_view and node.target is None and node.operands[0] in homes:
                backends = [homes[node.operands[0]], *backends]  # a view is not worth a transfer
            elif any(value.info.size == 0 for value in (*node.operands, *node.outputs)):
                backends = [
                    backend for backend in backends if backend.plans_ahead or isinstance(backend, ReferenceBackend)
                ]
            place = next((backend for backend in backends if backend.validate(node)), None)
            if place is None and not (node.may_run_on_host and self._host.validate(node)):
                reasons = "; ".join(backend.validate(node).reason for backend in backends)
                refusals.append(f"node '{printable(node.name)}' ({node.op.kind_name}): {reasons}")
            places[node] = place or self._host
            homes.update(dict.fromkeys(node.outputs, places[node]))
        if refusals:
            listed = "".join(f"\n  {refusal}" for refusal in refusals[:_MAX_LISTED_REFUSALS])
            raise UnsupportedError(
                f"{len(refusals)} node(s) cannot run on the chosen target; a list of targets that ends in "
                f"'reference' runs them in NumPy:{listed}"
            )
        self._move_to_readers(program, places)
        return places

    def _move_to_readers(self, program: Program, places: dict[Node, Backend]) -> None:
        """What is made of constants and free sizes alone is made where it is read, which saves a trip to a device."""
        made: dict[Value, Node] = {}
        for node in program.nodes:
            if node.target is None and all(value.constant is not None or value in made for value in node.operands):
                made.update(dict.fromkeys(node.outputs, node))
        readers = program.readers() if made else {}
        for node in reversed(dict.fromkeys(made.values())):
            wanted = {places[reader] for value in node.outputs for reader in readers.get(value, ())}
            if len(wanted) == 1 and node.may_run_on_host and (place := wanted.pop()).validate(node):
                places[node] = place

    def _candidates(self, hint: str | None, program: Program) -> Sequence[Backend]:
        if hint is None and self._preferred is not None:
            return self._preferred
        return self._choose(program) if hint in (None, "auto") else self._admitted(self._open_listed([hint]))

    def _admitted(self, backends: list[Backend]) -> list[Backend]:
        if self.plans_ahead and not all(backend.plans_ahead for backend in backends):
            self.plans_ahead = False
            raise NumbersNeeded
        return backends

    def _choose(self, program: Program) -> list[Backend]:
        """Target "auto": a device that is likely to win, then the CPU. Without a CPU back end, any device."""
        cpu = self._open("neon")
        if not isinstance(cpu, Backend):
            return self._admitted(self._open_listed(["neon", *_device_targets()]))
        self._admitted([cpu])
        if _may_have_gpu() and sum(node.multiply_adds for node in program.nodes) >= _LEAST_WORK_FOR_A_GPU:
            for backend in map(self._open, _device_targets()):
                if isinstance(backend, Backend) and self._admitted([backend])[0].outpaces_cpu(program):
                    return [backend, cpu]
        return [cpu]

    def _open_listed(self, names: Sequence[str]) -> list[Backend]:
        """Those of `names` that can be opened. At least one must."""
        results = [self._open(name) for name in names]
        backends = [result for result in results if isinstance(result, Backend)]
        if not backends:
            kinds = {type(result) for result in results if not isinstance(result, Backend)}
            raise (kinds.pop() if len(kinds) == 1 else NoDeviceError)("; ".join(map(str, results)))
        return backends

    def _open(self, name: str) -> Backend | NotInstalledError | DeviceError:
        if name not in self._opened:
            try:
                self._opened[name] = registry.open_backend(name, self._devices.get(name))
            except (NotInstalledError, DeviceError) as error:
                self._opened[name] = type(error)(str(error))  # without the frames that its traceback holds
        return self._opened[name]


def _suited(node: Node, backends: Sequence[Backend]) -> Sequence[Backend]:
    """A kernel for a whole sequence beats launches for each step, and leaves the length free."""
    if not node.op.unrolls:
        return backends
    whole = (each for each in backends if type(node.op) in each.lowerings and not isinstance(each, ReferenceBackend))
    return [backend for backend in whole if backend.validate(node)] or backends


def _require_known(names: Sequence[str]) -> None:
    """A misspelt name is an error even in a list, where a back end that is merely absent is passed over."""
    for name in names:
        if name != "auto" and not registry.is_known(name):
            registry.backend_class(name)


def _device_targets() -> list[str]:
    return [name for name in registry.installed() if name not in ("neon", "reference")]


def _may_have_gpu() -> bool:
    """False where Linux shows no GPU or accelerator, so that no driver is loaded only to find a software device."""
    files = (name for folder in ("/dev", "/dev/dri") if os.access(folder, os.R_OK) for name in os.listdir(folder))
    return sys.platform != "linux" or any(name.startswith(_GPU_DEVICE_FILES) for name in files)


def _group(program: Program, places: Mapping[Node, Backend]) -> list[list[Node]]:
    """Runs of nodes on one back end. Each run takes every node that it can before the next begins."""
    readers, writers = program.readers(), program.writers()
    order = {node: index for index, node in enumerate(program.nodes)}
    waiting = {node: sum(value in writers for value in node.operands) for node in program.nodes}
    ready: dict[Backend, list[int]] = {backend: [] for backend in places.values()}
    for node in program.nodes:
        if not waiting[node]:
            ready[places[node]].append(order[node])
    groups: list[list[Node]] = []
    while any(ready.values()):
        queue = min(filter(None, ready.values()), key=lambda indices: indices[0])
        groups.append([])
        while queue:
            node = program.nodes[heapq.heappop(queue)]
            groups[-1].append(node)
            for reader in (reader for value in node.outputs for reader in readers.get(value, ())):
                waiting[reader] -= 1
                if not waiting[reader]:
                    heapq.heappush(ready[places[reader]], order[reader])
    return groups


def _cut(program: Program, groups: Sequence[Sequence[Node]]) -> list[Program]:
    wanted = set(program.outputs)
    parts = []
    for nodes in reversed(groups):
        written = dict.fromkeys(value for node in nodes for value in node.outputs)
        read = dict.fromkeys(value for node in nodes for value in node.operands)
        inputs = tuple(value for value in read if value.constant is None and value not in written)
        parts.append(Program(inputs, tuple(value for value in written if value in wanted), tuple(nodes)))
        wanted.update(inputs)
    return parts[::-1]
