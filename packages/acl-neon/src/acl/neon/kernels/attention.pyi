from collections.abc import Sequence
from typing import final

from acl.core import ops
from acl.neon.lowering.location import View
from acl.neon.runtime.kernel import Kernel
from acl.neon.ukernels.table import InstructionSet

@final
class Attention(Kernel):
    def __init__(
        self,
        isa: InstructionSet,
        query: View,
        key: View,
        value: View,
        target: View,
        terms: Sequence[View | None],
        op: ops.Attention,
        causal_slot: int,
    ) -> None: ...
