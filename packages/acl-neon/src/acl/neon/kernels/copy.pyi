from typing import final

from acl.neon.lowering.location import View
from acl.neon.runtime.kernel import Kernel
from acl.neon.ukernels.table import InstructionSet

@final
class Copy(Kernel):
    def __init__(self, isa: InstructionSet, source: View, target: View) -> None: ...
