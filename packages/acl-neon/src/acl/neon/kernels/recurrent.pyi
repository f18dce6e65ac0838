from collections.abc import Sequence
from typing import final

from acl.core import ops
from acl.core.types import Array
from acl.neon.lowering.location import View
from acl.neon.runtime.kernel import Kernel
from acl.neon.ukernels.table import InstructionSet

PANEL_VECTORS: int
CREW_FLOATS: int

@final
class Recurrent(Kernel):
    def __init__(
        self, isa: InstructionSet, op: ops.Recurrent, views: Sequence[View | None], functions: Array
    ) -> None: ...
