from typing import final

from acl.neon.lowering.location import View
from acl.neon.ukernels.table import InstructionSet

RING: int

@final
class Operands:
    def __init__(
        self, isa: InstructionSet, source: View, target: View, second: View | None = None, window: int = -1
    ) -> None: ...
