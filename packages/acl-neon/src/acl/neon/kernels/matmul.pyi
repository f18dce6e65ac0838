from acl.core.types import Array
from acl.neon.kernels.epilogue import Epilogue
from acl.neon.runtime.image import Image
from acl.neon.runtime.kernel import Kernel
from acl.neon.ukernels.table import InstructionSet

class MatMul(Kernel):
    def __init__(
        self,
        isa: InstructionSet,
        left: Image,
        right: Image,
        target: Image,
        pairs: Array,
        epilogue: Epilogue,
        block: int,
    ) -> None: ...
