from typing import final

from acl.core.types import Array
from acl.neon.kernels.epilogue import Epilogue
from acl.neon.runtime.image import Operands
from acl.neon.runtime.kernel import Kernel
from acl.neon.ukernels.table import GemmKernel

@final
class LineWinograd(Kernel):
    def __init__(
        self,
        operands: Operands,
        kernel: GemmKernel,
        points: int,
        groups: int,
        weights: int,
        channels: int,
        columns: Array,
        chunk: int,
        epilogue: Epilogue,
    ) -> None: ...
