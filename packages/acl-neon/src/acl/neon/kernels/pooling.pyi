from acl.core.types import Array
from acl.neon.kernels.chain import Stage, Window
from acl.neon.kernels.epilogue import Bounds
from acl.neon.runtime.image import Image
from acl.neon.ukernels.table import Arithmetic, InstructionSet

class Pool(Stage):
    def __init__(
        self,
        isa: InstructionSet,
        source: Image,
        target: Image,
        window: Window,
        kind: Arithmetic,
        bounds: Bounds,
        scales: Array,
        row_kinds: Array,
        column_kinds: Array,
    ) -> None: ...
