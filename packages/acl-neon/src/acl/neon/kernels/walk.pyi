from typing_extensions import disjoint_base

from acl.neon.runtime.kernel import Kernel

@disjoint_base
class Walk(Kernel): ...
