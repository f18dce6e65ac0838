from acl.core.types import Array
from acl.neon.kernels.epilogue import Epilogue
from acl.neon.runtime.image import Image
from acl.neon.runtime.kernel import Kernel
from acl.neon.ukernels.table import InstructionSet

class Winograd(Kernel):
    def __init__(
        self,
        isa: InstructionSet,
        source: Image,
        target: Image,
        padding: tuple[int, int],
        size: int,
        weights: Array,
        chunk: int,
        panel: int,
        epilogue: Epilogue,
        blocks: int,
    ) -> None: ...
