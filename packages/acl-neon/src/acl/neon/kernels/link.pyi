from typing_extensions import disjoint_base

from acl.neon.runtime.kernel import Recorded

@disjoint_base
class Link(Recorded): ...
