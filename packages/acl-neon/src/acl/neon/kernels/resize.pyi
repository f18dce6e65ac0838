from typing import final

from acl.core import ops
from acl.neon.kernels.link import Link
from acl.neon.runtime.image import Operands

@final
class Resize(Link):
    def __init__(
        self, operands: Operands, op: ops.Resize, slot: int, reach: int, whole_weight: float = 0, scale: float = 1
    ) -> None: ...
