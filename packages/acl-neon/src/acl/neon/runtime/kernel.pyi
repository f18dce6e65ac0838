from typing import Any, ClassVar

from typing_extensions import disjoint_base

@disjoint_base
class Recorded:
    is_restorer: ClassVar[bool]
    @property
    def arguments(self) -> tuple[Any, ...]: ...
    @property
    def keywords(self) -> dict[str, Any] | None: ...

@disjoint_base
class Kernel(Recorded):
    def error(self, fault: int) -> Exception: ...
