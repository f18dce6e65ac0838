from typing import final

from acl.core.types import Array
from acl.neon.lowering.location import View
from acl.neon.runtime.kernel import Kernel
from acl.neon.ukernels.table import InstructionSet

def has_small_factors(length: int) -> bool: ...

@final
class Fourier(Kernel):
    def __init__(self, isa: InstructionSet, source: View, target: View, roots: Array, inverse: bool) -> None: ...

@final
class NextDraw(Kernel):
    def __init__(self, target: View, counter: Array, seed: int) -> None: ...

@final
class Random(Kernel):
    def __init__(self, start: View, target: View, normal: bool) -> None: ...
