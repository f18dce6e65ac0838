from typing import final

from acl.neon.kernels.walk import Walk
from acl.neon.lowering.location import View

@final
class TopK(Walk):
    def __init__(self, values: View, positions: View, source: View, largest: bool) -> None: ...

@final
class NonZero(Walk):
    def __init__(self, coordinates: View, count: View, source: View, zero_fill: bool) -> None: ...

@final
class Suppress(Walk):
    def __init__(
        self, kept: View, boxes: View, scores: View, overlap: View, least_score: View, centred: bool
    ) -> None: ...

@final
class ListKept(Walk):
    def __init__(self, rows: View, count: View, kept: View, overlap: View, zero_fill: bool) -> None: ...
