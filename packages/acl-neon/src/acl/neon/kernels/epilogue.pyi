from typing import final

from acl.core.types import Array
from acl.neon.lowering.epilogue import Bounds, Function
from acl.neon.runtime.kernel import Recorded

SLACK: int

@final
class Epilogue(Recorded):
    def __init__(
        self,
        bias: int,
        scales: Array,
        bounds: Bounds,
        activation: Function | None = None,
        on_halves: bool = False,
        offset: int | None = None,
    ) -> None: ...
