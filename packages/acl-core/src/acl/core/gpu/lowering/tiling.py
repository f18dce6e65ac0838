"""One way to spread a problem over groups and work-items."""

from __future__ import annotations

from dataclasses import dataclass

from ...geometry import ceil_div, round_up
from ...ops import ConvolutionMethod
from ..driver.device import Limits

LOOPS_PER_MULTIPLY_ADD = 4  # where a compiler unrolls nothing


@dataclass(frozen=True)
class Tiling:
    """A group computes `bm` pixels x `bn` channels and an item `tm` x `tn`, with `bk` terms fetched at a time.

    A reduction is split over `ks` items of a group, and over `splits` groups. A depthwise item computes `tm` rows x
    `tn` columns.
    """

    kernel: str
    bm: int = 0
    bn: int = 0
    tm: int = 1
    tn: int = 1
    bk: int = 16
    ks: int = 1
    splits: int = 1
    winograd: int = 0  # the side of an output tile
    baked: bool = False  # whether the kernel is compiled for this one shape

    @property
    def method(self) -> ConvolutionMethod:
        if self.winograd:
            return ConvolutionMethod.WINOGRAD
        return ConvolutionMethod.GEMM if self.kernel.startswith("gemm") else ConvolutionMethod.DIRECT

    @property
    def group_size(self) -> int:
        return (self.bm // self.tm) * (self.bn // self.tn) * self.ks

    def local_bytes(self, stages: int = 1, itemsize: int = 4) -> int:
        """Only `gemm_mma` keeps elements of the tensors' own `itemsize`."""
        if self.kernel == "gemm_mma":
            staged = stages * (self.bm + self.bn) * self.bk * itemsize
            return max(staged, 8 * self.group_size * (self.tn + 2)) + 128  # with room to align it
        if self.kernel == "separable":
            return 4 * self.bm * max(self.bk + 4, self.ks * self.bn if self.ks > 1 else 0)
        staged = stages * self.bk * (self.bm + 4 + self.bn) if self.kernel == "gemm" else 0
        return 4 * max(staged, self.ks * self.bm * self.bn if self.ks > 1 else 0)

    def stages(self, limits: Limits, itemsize: int = 4) -> int:
        """How many steps' terms local memory holds at once; 0 where it is too small."""
        wanted = (4, 3, 2) if self.kernel == "gemm_mma" else (2, 1)
        return next((each for each in wanted if self.local_bytes(each, itemsize) <= limits.local_bytes), 0)

    def fits(self, limits: Limits, itemsize: int = 4) -> bool:
        return self.group_size <= limits.group_size and self.stages(limits, itemsize) > 0

    def chunk(self, k: int) -> int:
        """The terms in each split."""
        return round_up(ceil_div(k, self.splits), self.bk)

    def most_terms(self, loop_iterations: int) -> int:
        """How many a split may have, where a work-item's loops are limited."""
        return loop_iterations * self.ks // (self.tm * (self.tn // 4) * LOOPS_PER_MULTIPLY_ADD)

    def channels_at_a_time(self, c: int) -> int:
        """Up to `bk`, in even shares."""
        return round_up(ceil_div(c, ceil_div(c, self.bk)), 4)

    def __str__(self) -> str:
        if self.kernel == "apart":
            return self.kernel
        if self.kernel == "depthwise":
            return f"depthwise_{self.tm}x{self.tn}" + "_baked" * self.baked
        return (
            f"winograd_f{self.winograd}3_" * bool(self.winograd)
            + f"{self.kernel}_{self.bm}x{self.bn}x{self.bk}_{self.tm}x{self.tn}"
            + f"_lanes{self.ks}" * (self.ks > 1)
            + f"_split{self.splits}" * (self.splits > 1)
            + "_baked" * self.baked
        )


APART = Tiling("apart")  # a separable problem as two steps, each with its own tiling
