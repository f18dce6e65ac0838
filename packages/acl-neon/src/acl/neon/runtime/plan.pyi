from collections.abc import Sequence
from typing import Any

from acl.core.types import Array, Shape
from acl.neon.runtime.image import Memory
from acl.neon.runtime.kernel import Kernel

class Plan:
    def __init__(
        self,
        kernels: Sequence[Kernel],
        ports: Sequence[Memory],
        output_forms: Sequence[tuple[Shape, Any]],
        scratch: Array,
    ) -> None: ...
    def run(self, inputs: Sequence[Array], timings: Array | None = None) -> list[Array]: ...
    def close(self) -> None: ...

class Binding:
    def __init__(self, plan: Plan, arrays: tuple[Array, ...]) -> None: ...
    def __call__(self) -> None: ...
