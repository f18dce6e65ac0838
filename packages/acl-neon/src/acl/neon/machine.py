"""What this machine offers: instruction sets, cores and cache."""

import functools
import importlib
import itertools
import math
import os
from typing import NamedTuple

from acl.core import ArgumentError, NotInstalledError

from .runtime.cpu import has_bfloat16_products, has_byte_matrices, has_half_arithmetic, supported_instruction_sets
from .ukernels.table import Element, InstructionSet

_USUAL_L2_BYTES = 512 << 10
_MOST_CACHES = 8
_FULL_CAPACITY = "1024"  # Linux scales its fastest core to this
_LEAST_TILE_CYCLES = 5_000  # below this a tile is not worth moving its data to another core
_BAND_PIXELS = 144  # enough for the GEMM tile to spread its remainder thinly


class Budget(NamedTuple):
    """What kernels cut their work to fit."""

    threads: int
    cores: int
    cache_bytes: int
    least_tile_cycles: int
    band_pixels: int


def budget_for(threads: int | None) -> Budget:
    cores = usable_cores()
    return Budget(threads or cores, cores, l2_bytes(), _LEAST_TILE_CYCLES, _BAND_PIXELS)


def instruction_set(name: str | None = None) -> InstructionSet:
    """The named set, else that of `ACL_ISA`, else the fastest that the processor runs and the build has."""
    supported = supported_instruction_sets()
    chosen = name or os.environ.get("ACL_ISA")
    if chosen and chosen not in supported:
        source = "the device" if name else "ACL_ISA"
        raise ArgumentError(f"{source} is {chosen!r}, but this processor runs only {', '.join(supported)}")
    wanted = [chosen] if chosen else supported
    if loaded := next(filter(None, map(_load, wanted)), None):
        return loaded
    raise NotInstalledError(
        f"this build of acl-neon has no kernels for {' or '.join(wanted)}: it was made for one processor, as "
        "`make demo` does. In acl's source folder, `make clean demo` builds for this one, and `pip install .` for all"
    )


def built_instruction_sets() -> list[str]:
    """Of those that the processor runs, the fastest first."""
    return list(filter(_load, supported_instruction_sets()))


@functools.cache
def _load(name: str) -> InstructionSet | None:
    """None if the build has left it out."""
    optional = {
        Element.BFLOAT16: has_bfloat16_products(),
        Element.HALF_PAIR: has_half_arithmetic(),
        Element.UINT8: name != "avx2",
    }
    lacking = [element for element, is_there in optional.items() if not is_there]
    module = "avx2" if name == "avxvnni" else name  # they differ in one row of the kernel table
    try:
        kernels = importlib.import_module(f"{__package__}.ukernels.{module}")
    except ModuleNotFoundError:
        return None
    return InstructionSet(name, kernels, lacking, has_byte_matrices())


def usable_cores() -> int:
    """The cores in the affinity mask, or fewer under a cgroup's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, math.ceil(min(cores, _cgroup_quota())))


@functools.cache
def _cgroup_quota(root: str = "/sys/fs/cgroup", membership: str = "/proc/self/cgroup") -> float:
    own = [line[4:] for line in _read(membership).splitlines() if line.startswith("0::/")]
    folders = itertools.accumulate(own[0].split("/") if own else [], os.path.join, initial=root)
    limits = [_read(f"{folder}/cpu.max").split() for folder in folders]
    limits.append([_read(f"{root}/cpu/{name}") for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us")])
    quotas = [int(pair[0]) / int(pair[1]) for pair in limits if len(pair) == 2 and all(map(str.isdigit, pair))]
    return min(quotas, default=math.inf)


@functools.cache
def l2_bytes(root: str = "/sys/devices/system/cpu") -> int:
    """The second-level cache that one of the biggest cores can count on."""
    cores = (f"{root}/cpu{number}" for number in range(os.cpu_count() or 1))
    core = next((each for each in cores if _read(f"{each}/cpu_capacity") in ("", _FULL_CAPACITY)), f"{root}/cpu0")
    for index in range(_MOST_CACHES):
        cache = f"{core}/cache/index{index}"
        if _read(f"{cache}/level") == "2" and (size := _read(f"{cache}/size").removesuffix("K")).isdigit():
            sharers = _count(f"{cache}/shared_cpu_map") // _count(f"{core}/topology/thread_siblings")
            return min(max((int(size) << 10) // max(1, sharers), 256 << 10), 2 << 20)
    return _USUAL_L2_BYTES


def _count(mask_path: str) -> int:
    return int(_read(mask_path).replace(",", "") or "1", 16).bit_count() or 1


def _read(path: str) -> str:
    try:
        with open(path, "rb", buffering=0) as file:  # quicker to open than a text file
            return os.fsdecode(file.read()).strip()
    except OSError:
        return ""
