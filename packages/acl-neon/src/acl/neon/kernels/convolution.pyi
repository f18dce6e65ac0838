from acl.core.types import Array
from acl.neon.kernels.chain import Stage, Window
from acl.neon.kernels.epilogue import Epilogue
from acl.neon.runtime.image import Image
from acl.neon.ukernels.table import InstructionSet, Product

class Filters:
    def __init__(
        self, weights: Array, panels: Array, product: Product, segments: int, run: int, byte_offset: int = 0
    ) -> None: ...

class GemmStage(Stage):
    cold_source: bool
    cold_target: bool

class Pointwise(GemmStage):
    def __init__(
        self, isa: InstructionSet, source: Image, target: Image, filters: Filters, epilogue: Epilogue, block: int
    ) -> None: ...

class Indirect(GemmStage):
    def __init__(
        self,
        isa: InstructionSet,
        source: Image,
        target: Image,
        window: Window,
        filters: Filters,
        epilogue: Epilogue,
        block: int,
    ) -> None: ...

class Direct(GemmStage):
    def __init__(
        self,
        isa: InstructionSet,
        source: Image,
        target: Image,
        window: Window,
        filters: Filters,
        epilogue: Epilogue,
        block: int,
    ) -> None: ...
