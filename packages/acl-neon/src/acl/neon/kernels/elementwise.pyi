from typing import final

from acl.core.types import Array
from acl.neon.kernels.link import Link
from acl.neon.lowering.epilogue import Bounds, Function
from acl.neon.runtime.image import Operands

@final
class Activate(Link):
    def __init__(self, operands: Operands, activation: Function) -> None: ...

@final
class Combine(Link):
    def __init__(
        self,
        operands: Operands,
        kind: int,
        bounds: Bounds,
        activation: Function | None = None,
        factors: tuple[int, int] = (0, 0),
        scale: float = 1,
    ) -> None: ...

@final
class Convert(Link):
    def __init__(self, operands: Operands, before: float, scale: float, bounds: Bounds) -> None: ...

@final
class LookUp(Link):
    def __init__(self, operands: Operands, results: Array, lowest: tuple[int, int]) -> None: ...

@final
class AddBytes(Link):
    def __init__(
        self, operands: Operands, factors: tuple[int, int], constant: int, scale: float, bounds: Bounds, offset: int
    ) -> None: ...

@final
class LookUpBytes(Link):
    def __init__(self, operands: Operands, results: Array) -> None: ...
