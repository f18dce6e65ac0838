from typing_extensions import disjoint_base

@disjoint_base
class Kernel:
    def error(self, fault: int) -> Exception: ...
