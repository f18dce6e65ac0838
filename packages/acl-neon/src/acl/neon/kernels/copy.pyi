from collections.abc import Sequence

from acl.core.types import Shape
from acl.neon.runtime.image import Memory
from acl.neon.runtime.kernel import Kernel
from acl.neon.ukernels.table import InstructionSet

class Copy(Kernel):
    def __init__(
        self,
        isa: InstructionSet,
        source: Memory,
        source_offset: int,
        target: Memory,
        target_offset: int,
        axes: Sequence[Shape],
        itemsize: int,
        tile_shape: tuple[int, int],
    ) -> None: ...
