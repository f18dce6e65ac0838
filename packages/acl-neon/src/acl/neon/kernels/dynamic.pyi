from typing import final

from typing_extensions import disjoint_base

from acl.core.types import Array
from acl.neon.kernels.epilogue import Epilogue
from acl.neon.kernels.link import Link
from acl.neon.kernels.walk import Walk
from acl.neon.lowering.location import View
from acl.neon.runtime.image import Operands
from acl.neon.runtime.kernel import Kernel
from acl.neon.ukernels.table import GemmKernel, InstructionSet

FINDINGS_BYTES: int

@final
class FindScale(Walk):
    def __init__(self, scale: View, zero_point: View, source: View) -> None: ...

@final
class Quantize(Walk):
    def __init__(self, target: View, source: View, scale: View, zero_point: View) -> None: ...

@disjoint_base
class InputPass(Kernel):
    def __init__(self, isa: InstructionSet, source: View, steps: View, findings: int) -> None: ...

@final
class FindRanges(InputPass): ...

@final
class RoundToSteps(InputPass): ...

@final
class RescaledProduct(Link):
    def __init__(
        self,
        operands: Operands,
        kernel: GemmKernel,
        weights: int,
        panels: Array,
        totals: Array,
        depth: int,
        findings: int,
        epilogue: Epilogue,
    ) -> None: ...
