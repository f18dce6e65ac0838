"""A program on a device: buffers allocated, kernels compiled and arguments set, for the sizes of its latest run."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from typing import Any

from ..errors import StateError
from ..geometry import round_up
from ..sizes import estimate
from ..types import Array, Shape
from .driver.device import Dispatch
from .driver.launch import Slot
from .lowering import convoys, turns
from .lowering.recorder import Recorder
from .lowering.sharing import share_buffers
from .sizing import Sizes, Sizing

# The multiply-adds and bytes that a compute unit gets through in some tenths of a second. A run that has more work
# waits in between, which is when Ctrl-C takes effect.
_WORK_BETWEEN_WAITS = {True: 4e9, False: 2e8}
_LEAST_GROWTH_BYTES = 2**18
_LEAST_NETWORK_LAUNCHES = 16  # single layers meet many shapes, and share their kernels
_SPARE_OUTPUTS = 2
_RUNS_BEFORE_RECORDING = 2  # at the same sizes; recording costs about as much as a run's launches


class LoadedProgram:
    """`ports` are the inputs and then the outputs, of `shapes`. `works` has each step's first launch and its work.

    The device must be active for all methods but `keep_spare`.
    """

    def __init__(
        self, recorder: Recorder, ports: Sequence[Slot], shapes: Sequence[Shape], works: Sequence[tuple[int, int]]
    ) -> None:
        self._device, self._ports, launches = recorder.device, ports, recorder.launches
        self._works = [(first, estimate(work)) for first, work in works]
        self._owners = share_buffers(launches, ports)
        self._growing = {self._owners[slot] for slot in recorder.free_bytes if slot in self._owners}
        self.sizing = Sizing(recorder, self._owners, shapes, sum(work for _, work in works))
        planned = self.sizing.planned
        self._capacities = dict.fromkeys(sorted(set(self._owners.values())), -1)
        self._allocated: list[Any] = [None] * len(self._capacities)
        self._room: list[int] = []  # how large each of the sizing's demands may get before a buffer must grow
        self._slots = [tuple(launch.slots.values()) for launch in launches]
        self._bound = {slot: slot.buffer for slots in self._slots for slot in slots}
        self._stale: set[Slot] = set()
        self._dispatches: Sequence[Dispatch] = ()
        self._at_ports = [index for index, slots in enumerate(self._slots) if not set(ports).isdisjoint(slots)]
        self._spares: list[list[tuple[int, Any]]] = [[] for _ in ports]
        self._leading = sum(launch.abreast is not None for launch in launches)
        self._recordings: dict[int, list[Sequence[Dispatch]]] = {}  # by the first dispatch that they cover
        self._repeats = 0
        self._grow(planned.needs)
        if recorder.fuses and len(launches) >= _LEAST_NETWORK_LAUNCHES:
            launches = convoys.formed(launches, self._owners, self._device.limits)
            launches = turns.marked(launches, planned.work, self._device.limits)
        self._dispatches = self._device.prepare(launches)
        for dispatch, slots in zip(self._dispatches, self._slots):
            dispatch.bind([self._bound[slot] for slot in slots])
        self._words, self._groups = planned.words.copy(), planned.groups.copy()
        families = [[self._dispatches[position] for position in family] for family in self.sizing.families]
        self._update_dispatches = self._device.follow(families, self._words, self._groups)
        self._sizes: Sizes | None = planned
        self._stretches: list[range] | None = self._cut(planned.work)

    @property
    def arena_bytes(self) -> int:
        return sum(self._capacities.values())

    @property
    def own(self) -> list[Any]:
        """The ports' own buffers, which may be replaced when the sizes change."""
        return self._allocated[: len(self._ports)]

    @property
    def dispatches(self) -> list[Dispatch]:
        self._require_open()
        return list(self._dispatches)

    def resize(self, sizes: Sizes) -> None:
        self._require_open()
        if sizes is self._sizes:
            return
        self._sizes = None  # an interrupt in between must not look like the old state
        self._recordings, self._repeats = {}, 0
        if any(map(operator.gt, sizes.needs, self._room)):
            self._grow(sizes.needs)
        self._words[...], self._groups[...] = sizes.words, sizes.groups
        self._update_dispatches()
        for slot, table in sizes.tables:
            self._device.write(slot.buffer, table)
        self._stretches, self._sizes = self._cut(sizes.work), sizes

    def load(self, buffers: Sequence[Any], arrays: Sequence[Array | None]) -> None:
        """Point the inputs and outputs at `buffers`, and copy `arrays` to the first of them."""
        self._rebind(dict(zip(self._ports, buffers)), self._at_ports)
        for buffer, array in zip(buffers, arrays):
            if array is not None and array.size:
                self._device.write(buffer, array)

    def launch(self, buffers: Sequence[Any], arrays: Sequence[Array | None]) -> None:
        images = arrays[0] if self._leading else None
        if images is None:
            self.load(buffers, arrays)
        else:
            self.load(buffers, [None, *arrays[1:]])
            self._lead(buffers[0], images)
        for index, dispatches in enumerate(self._stretches_from(0 if images is None else self._leading)):
            if index:
                self._device.finish()
            self._device.submit(dispatches)

    def new_output(self, port: int, nbytes: int) -> tuple[int, Any]:
        """A buffer to give away, and the bytes that it has room for."""
        spares = self._spares[port]
        while spares:
            if (spare := spares.pop())[0] >= nbytes:
                return spare
        capacity = self._capacity(port, nbytes)
        return capacity, self._device.allocate(capacity)

    def keep_spare(self, port: int, spare: tuple[int, Any]) -> None:
        """Allocating takes some drivers longer than a network does, so an output's buffer serves a later run."""
        if self._stretches is not None and len(self._spares[port]) < _SPARE_OUTPUTS:
            self._spares[port].append(spare)

    def mark_closed(self) -> None:
        self._stretches = None

    def release(self) -> None:
        self.mark_closed()
        self._bound, self._allocated, self._slots, self._dispatches, self._owners = {}, [], [], (), {}
        self._update_dispatches, self._sizes, self._recordings = lambda: None, None, {}
        for spares in self._spares:
            spares.clear()

    def _lead(self, buffer: Any, images: Array) -> None:
        """Copy `images` to `buffer`, and run the leading launches on those that have arrived."""
        batch, done = len(images), 0
        for nbytes in self._device.write_in_pieces(buffer, images) if images.size else ():
            arrived = nbytes * batch // images.nbytes
            if arrived > done:
                self._device.submit_images(self._dispatches[: self._leading], range(done, arrived), batch)
                done = arrived

    def _stretches_from(self, first: int) -> list[Sequence[Dispatch]]:
        stretches = self._require_open()
        if first not in self._recordings:
            rest = [range(max(first, each.start), each.stop) for each in stretches if each.stop > first]
            self._repeats += 1
            if self._repeats <= _RUNS_BEFORE_RECORDING:
                return [self._dispatches[each.start : each.stop] for each in rest]
            self._recordings[first] = list(map(self._recorded, rest))
        return self._recordings[first]

    def _recorded(self, stretch: range) -> list[Dispatch]:
        """The launches at the ports are left out, since their buffers change from run to run."""
        dispatches: list[Dispatch] = []
        for is_at_port, positions in itertools.groupby(stretch, self._at_ports.__contains__):
            run = [self._dispatches[position] for position in positions]
            dispatches += run if is_at_port else self._device.recorded(run)
        return dispatches

    def _require_open(self) -> list[range]:
        if self._stretches is None:
            raise StateError("this executable is closed")
        return self._stretches

    def _capacity(self, owner: int, nbytes: int) -> int:
        """A buffer grows by four steps to each doubling, so its size depends only on the most that it was asked for."""
        if owner not in self._growing:
            return nbytes
        step = max(_LEAST_GROWTH_BYTES, (1 << nbytes.bit_length()) // 8)
        return max(nbytes, min(round_up(nbytes, step), self._device.limits.buffer_bytes))

    def _grow(self, needs: Sequence[int]) -> None:
        capacities = self._capacities.copy()
        owners = [{self._owners[slot] for slot in slots} for slots in self.sizing.demands]
        for nbytes, sharing in zip(needs, owners):
            for owner in sharing:
                capacities[owner] = max(capacities[owner], self._capacity(owner, nbytes))
        self._device.require_memory(sum(capacities.values()))
        self._room = [-1] * len(needs)  # in case of an interrupt, as below
        for owner, capacity in capacities.items():
            if (
                capacity > self._capacities[owner]
            ):  # one at a time, so that an old buffer is freed before the next grows
                self._capacities[owner] = -1
                self._allocated[owner] = buffer = self._device.allocate(capacity)
                slots = {slot: buffer for slot, each in self._owners.items() if each == owner}
                self._rebind(slots, range(len(self._dispatches)))
                self._capacities[owner] = capacity
        self._room = [min(capacities[owner] for owner in sharing) for sharing in owners]

    def _rebind(self, buffers: dict[Slot, Any], launches: Sequence[int]) -> None:
        changed = {
            slot: buffer
            for slot, buffer in buffers.items()
            if self._bound.get(slot) is not buffer or slot in self._stale
        }
        if not changed:
            return
        self._stale |= changed.keys()  # an interrupt in between must not look like the new state
        self._bound |= changed
        for index in launches:
            if not changed.keys().isdisjoint(self._slots[index]):
                self._dispatches[index].bind([self._bound[slot] for slot in self._slots[index]])
        self._stale -= changed.keys()

    def _cut(self, total: int) -> list[range]:
        limits, dispatches = self._device.limits, self._dispatches
        most = _WORK_BETWEEN_WAITS[limits.is_gpu] * limits.compute_units
        if total <= most:
            return [range(len(dispatches))]
        cuts, work = [0], 0.0
        for first, planned in self._works:
            if work > most and cuts[-1] < first < len(dispatches):
                cuts.append(first)
                work = 0
            work += planned * total / self.sizing.planned.work
        return list(map(range, cuts, (*cuts[1:], len(dispatches))))
