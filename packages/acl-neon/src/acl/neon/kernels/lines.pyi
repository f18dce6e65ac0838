from typing import final

from acl.core.types import Array
from acl.neon.kernels.link import Link
from acl.neon.lowering.epilogue import Bounds, Scaling
from acl.neon.runtime.image import Operands
from acl.neon.ukernels.table import Reduction

@final
class Softmax(Link):
    def __init__(self, operands: Operands, along_channels: bool, beta: float, log: bool) -> None: ...

@final
class CentredSoftmax(Link):
    def __init__(
        self, operands: Operands, along_channels: bool, exponentials: Array, bits: int, scale: float, bounds: Bounds
    ) -> None: ...

@final
class Normalize(Link):
    def __init__(
        self,
        operands: Operands,
        along_channels: bool,
        centres: bool,
        epsilon: float,
        scale: Array | None,
        offset: Array | None,
    ) -> None: ...

@final
class NormalizeLocally(Link):
    def __init__(
        self, operands: Operands, along_channels: bool, before: int, after: int, scale: float, beta: float, bias: float
    ) -> None: ...

@final
class ReduceChannels(Link):
    def __init__(self, operands: Operands, along_channels: bool, kind: Reduction, scaling: Scaling) -> None: ...

@final
class ArgMax(Link):
    def __init__(self, operands: Operands, along_channels: bool, last: bool) -> None: ...

@final
class Take(Link):
    def __init__(self, operands: Operands, along_channels: bool, indices: Array) -> None: ...
