from acl.core.types import Array
from acl.neon.kernels.chain import Stage, Window
from acl.neon.kernels.epilogue import Epilogue
from acl.neon.runtime.image import Image
from acl.neon.ukernels.table import InstructionSet

class GeneralDepthwise(Stage):
    def __init__(
        self, isa: InstructionSet, source: Image, target: Image, window: Window, weights: Array, epilogue: Epilogue
    ) -> None: ...

class SlidingDepthwiseStage(Stage):
    def __init__(
        self, isa: InstructionSet, source: Image, target: Image, window: Window, weights: Array, epilogue: Epilogue
    ) -> None: ...
    @staticmethod
    def suits(isa: InstructionSet, source: Image, target: Image, window: Window) -> bool: ...
