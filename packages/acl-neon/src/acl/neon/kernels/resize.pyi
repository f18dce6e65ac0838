from acl.core.types import Array
from acl.neon.kernels.chain import Stage
from acl.neon.runtime.image import Image
from acl.neon.ukernels.table import InstructionSet

class Resize(Stage):
    def __init__(
        self,
        isa: InstructionSet,
        source: Image,
        target: Image,
        down: tuple[Array, Array],
        across: tuple[Array, Array],
        scale: float,
    ) -> None: ...
