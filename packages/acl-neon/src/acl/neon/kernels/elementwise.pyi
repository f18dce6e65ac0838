from acl.core.types import Array
from acl.neon.kernels.chain import Stage
from acl.neon.kernels.epilogue import Activation, Bounds
from acl.neon.runtime.image import Image
from acl.neon.ukernels.table import Arithmetic, Element, InstructionSet

class Activate(Stage):
    def __init__(self, isa: InstructionSet, source: Image, target: Image, activation: Activation) -> None: ...

class Combine(Stage):
    def __init__(
        self,
        isa: InstructionSet,
        left: Image,
        right: Image,
        target: Image,
        kind: Arithmetic,
        bounds: Bounds,
        activation: Activation | None = None,
        factors: tuple[int, int] = (0, 0),
        scale: float = 1,
    ) -> None: ...

class Convert(Stage):
    def __init__(
        self,
        isa: InstructionSet,
        source: Image,
        target: Image,
        types: tuple[Element, Element],
        before: float,
        scale: float,
        bounds: Bounds,
    ) -> None: ...

class LookUp(Stage):
    def __init__(
        self, isa: InstructionSet, left: Image, right: Image, target: Image, results: Array, lowest: tuple[int, int]
    ) -> None: ...
