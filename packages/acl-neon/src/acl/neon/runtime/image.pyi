from typing import final

from acl.neon.lowering.location import View
from acl.neon.runtime.kernel import Recorded
from acl.neon.ukernels.table import InstructionSet

RING: int

@final
class Operands(Recorded):
    def __init__(
        self, isa: InstructionSet, source: View, target: View, second: View | None = None, window: int = -1
    ) -> None: ...
