"""What a reference kernel is given."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...types import Array, TensorInfo
from ..quantized import centred


@dataclass(frozen=True)
class Call:
    arrays: Sequence[Array | None]
    infos: Sequence[TensorInfo | None]
    output: TensorInfo

    @property
    def is_quantized(self) -> bool:
        return self.info(0).data_type.is_quantized

    def has(self, index: int) -> bool:
        return index < len(self.arrays) and self.arrays[index] is not None

    def info(self, index: int) -> TensorInfo:
        info = self.infos[index]
        assert info is not None
        return info

    def stored(self, index: int) -> Array:
        array = self.arrays[index]
        assert array is not None
        return array

    def wide(self, index: int) -> Array:
        """An operand for arithmetic. Floats and centred 8-bit values are float64, where their sums are exact."""
        array, info = self.stored(index), self.info(index)
        if info.data_type.is_quantized:
            return centred(array, info, np.float64)
        return array.astype(np.float64) if info.data_type.is_float else array
