"""What a GPU package supplies: memory, compiled kernels and a queue. A device knows no operators."""

from __future__ import annotations

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Protocol

from ...errors import DeviceError, LimitError
from ...geometry import round_up
from ...types import Array
from .families import Family
from .launch import Launch

# Device memory, which only the device that made it looks into. It allows weak references, and is freed when collected.
if TYPE_CHECKING:
    from typing_extensions import TypeVar

    Buffer = TypeVar("Buffer", default=Any)
else:  # a default needs Python 3.13
    from typing import TypeVar

    Buffer = TypeVar("Buffer")


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What the host logic may ask of a device. The defaults are OpenGL ES 3.1's guarantees."""

    group_size: int = 128
    local_bytes: int = 16384
    buffer_bytes: int = 2**27
    buffers: int = 4  # how many a launch can name at no cost
    memory_bytes: int | None = None
    loop_iterations: int | None = None  # of one work-item, summed over all its loops
    compute_units: int = 8
    is_gpu: bool = True  # False for a driver that runs on the CPU, where compiling costs more than it gains
    is_discrete: bool = False  # whether it is a GPU with memory of its own
    fast_local_memory: bool = True  # False where local memory is only cached global memory, as on Mali
    matrix_units: bool = False  # whether the kernel `gemm_mma` is there
    byte_products: bool = False  # whether `gemm` and `direct` can multiply words of four bytes
    half_arithmetic: bool = False  # whether kernels can compute in F16
    image_texels: int = 0  # the most of an image that is a view of a buffer
    timed_shaders: bool = False  # whether `tuning/shader_paces.py` holds for it
    overlaps_transfers: bool = False  # whether kernels run while the rest of their input arrives
    overlaps_dispatches: bool = False  # whether a dispatch starts its groups, in order, before earlier ones have ended
    convoy_groups: int = 0  # how many groups of a convoy a unit has local memory for; 0 where there are no convoys
    family: Family | None = None


class GroupSizeError(DeviceError):
    """A built kernel needs so many registers that its groups must be smaller than the device's largest."""

    def __init__(self, kernel: str, allowed: int) -> None:
        super().__init__(f"the device runs the kernel '{kernel}' in groups of at most {allowed} work-items")
        self.allowed = allowed


class Dispatch(Protocol):
    """A compiled launch with its arguments set."""

    def bind(self, buffers: Sequence[Any]) -> None:
        """Use `buffers`, one for each of the launch's slots, from the next submission on."""


class Device(ABC, Generic[Buffer]):
    """An in-order queue on one device. All methods but `active` are called inside `with device.active()`."""

    def __init__(self, name: str, identity: str, limits: Limits) -> None:
        self.name = name
        self.identity = identity  # the interface, the device and its driver's version: the key of what is cached
        self.limits = limits
        self._lock = threading.RLock()
        self._process = os.getpid()

    @contextmanager
    def active(self) -> Iterator[None]:
        """Gives this thread the device. It may be nested."""
        if os.getpid() != self._process:
            raise forked_error()
        with self._lock, self.entered():
            yield

    def retire(self) -> None:
        """Wait for other threads to leave the driver, and keep them out from now on."""
        if os.getpid() == self._process:
            self._lock.acquire()

    def entered(self) -> AbstractContextManager[object]:
        """What the driver needs around its calls, such as a current context, and the translation of its errors."""
        return nullcontext()

    def allocate(self, nbytes: int) -> Buffer:
        """A buffer with undefined contents, rounded up to 16 bytes."""
        self.require_fit(nbytes)
        return self.new_buffer(max(16, round_up(nbytes, 16)))

    def upload(self, array: Array) -> Buffer:
        """A buffer with a copy of a contiguous `array`."""
        buffer = self.allocate(array.nbytes)
        if array.size:
            self.write(buffer, array)
        return buffer

    def require_fit(self, nbytes: int) -> None:
        if nbytes > self.limits.buffer_bytes:
            raise LimitError(
                f"a tensor of {nbytes:,} bytes exceeds the largest buffer of {self.name}, "
                f"{self.limits.buffer_bytes:,} bytes; use a smaller batch or image, F16, or another target"
            )

    def require_memory(self, nbytes: int) -> None:
        if self.limits.memory_bytes is not None and nbytes > self.limits.memory_bytes:
            raise self.memory_error(f"{nbytes:,} bytes are needed, and it has {self.limits.memory_bytes:,}")

    def memory_error(self, detail: str) -> LimitError:
        return LimitError(
            f"{self.name} is out of memory ({detail}); "
            "close other models, or use a smaller batch or image, F16, or another target"
        )

    def write_in_pieces(self, buffer: Buffer, array: Array) -> Iterator[int]:
        """As `write`. After each piece it gives the bytes that dispatches see if they are submitted then."""
        self.write(buffer, array)
        yield array.nbytes

    def borrow(self, array: Array, *, is_output: bool) -> Buffer | None:
        """A buffer in the memory of a contiguous `array`, where that saves a copy. An output must still be `read`."""
        return None

    def recorded(self, dispatches: Sequence[Any]) -> Sequence[Any]:
        """The same work in a form that is cheaper to `submit`, for as long as its buffers and sizes stay the same."""
        return dispatches

    def submit_images(self, dispatches: Sequence[Any], images: range, batch: int) -> None:
        """Where `overlaps_transfers`: queue the groups that compute `images`, of launches that have `abreast`."""
        raise NotImplementedError

    @abstractmethod
    def new_buffer(self, nbytes: int) -> Buffer: ...

    @abstractmethod
    def write(self, buffer: Buffer, array: Array) -> None:
        """Queue a copy of a contiguous, non-empty `array` to the start of `buffer`. The array may change afterwards."""

    @abstractmethod
    def read(self, buffers: Sequence[Buffer], arrays: Sequence[Array]) -> None:
        """Wait for the queue, and fill each contiguous, non-empty array from the start of its buffer."""

    @abstractmethod
    def prepare(self, launches: Sequence[Launch]) -> Sequence[Dispatch]:
        """Compile the launches. Raises `DeviceError` where one does not build or the device cannot run it."""

    @abstractmethod
    def follow(self, families: Sequence[Sequence[Any]], words: Array, groups: Array) -> Callable[[], None]:
        """A call that gives each family of dispatches what its row of the two arrays then holds.

        A family's launches are free, and differ only in their buffers. A row of `words` (int32) has their arguments,
        padded to a multiple of 16, and one of `groups` has their grid.
        """

    @abstractmethod
    def submit(self, dispatches: Sequence[Any]) -> None:
        """Queue the dispatches. Each sees what was queued before it, and buffers are reused between them."""

    @abstractmethod
    def finish(self) -> None:
        """Wait for the queue."""

    @abstractmethod
    def time(self, dispatches: Sequence[Any]) -> list[float]:
        """Run the dispatches, and return the seconds that each took."""


def forked_error() -> DeviceError:
    return DeviceError(
        "a GPU driver cannot be used in a child that was forked after its parent opened it; "
        "start workers with multiprocessing's 'spawn' or 'forkserver' method"
    )
