from typing import final

from acl.neon.kernels.epilogue import Epilogue
from acl.neon.runtime.image import Operands
from acl.neon.runtime.kernel import Kernel
from acl.neon.ukernels.table import GemmKernel

@final
class Winograd(Kernel):
    def __init__(
        self,
        operands: Operands,
        kernel: GemmKernel,
        size: int,
        weights: int,
        channels: int,
        chunk: int,
        panel: int,
        epilogue: Epilogue,
    ) -> None: ...
