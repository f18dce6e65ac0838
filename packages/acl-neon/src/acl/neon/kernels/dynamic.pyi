from typing import final

from acl.neon.kernels.walk import Walk
from acl.neon.lowering.location import View

@final
class FindScale(Walk):
    def __init__(self, scale: View, zero_point: View, source: View) -> None: ...

@final
class Quantize(Walk):
    def __init__(self, target: View, source: View, scale: View, zero_point: View) -> None: ...
