from acl.core.types import Array
from acl.neon.kernels.chain import Stage
from acl.neon.kernels.epilogue import Bounds
from acl.neon.runtime.image import Image
from acl.neon.ukernels.table import Arithmetic, InstructionSet

class Softmax(Stage):
    def __init__(
        self, isa: InstructionSet, source: Image, target: Image, along_channels: bool, beta: float, log: bool
    ) -> None: ...

class CentredSoftmax(Stage):
    def __init__(
        self,
        isa: InstructionSet,
        source: Image,
        target: Image,
        along_channels: bool,
        terms: Array,
        fraction_bits: int,
        scale: float,
        bounds: Bounds,
    ) -> None: ...

class Normalize(Stage):
    def __init__(
        self,
        isa: InstructionSet,
        source: Image,
        target: Image,
        along_channels: bool,
        epsilon: float,
        scale: Array | None = None,
        offset: Array | None = None,
    ) -> None: ...

class NormalizeLocally(Stage):
    def __init__(
        self,
        isa: InstructionSet,
        source: Image,
        target: Image,
        before: int,
        after: int,
        scale: float,
        beta: float,
        bias: float,
    ) -> None: ...

class ReduceChannels(Stage):
    def __init__(
        self, isa: InstructionSet, source: Image, target: Image, kind: Arithmetic, scale: float, bounds: Bounds
    ) -> None: ...

class ArgMax(Stage):
    def __init__(self, isa: InstructionSet, source: Image, target: Image, along_channels: bool, last: bool) -> None: ...

class Take(Stage):
    def __init__(
        self, isa: InstructionSet, source: Image, target: Image, along_channels: bool, indices: Array
    ) -> None: ...
