from typing import final

from acl.neon.kernels.epilogue import Epilogue
from acl.neon.lowering.location import View
from acl.neon.runtime.kernel import Kernel
from acl.neon.ukernels.table import GemmKernel, InstructionSet

@final
class MatMul(Kernel):
    def __init__(
        self, isa: InstructionSet, kernel: GemmKernel, left: View, right: View, target: View, epilogue: Epilogue
    ) -> None: ...
