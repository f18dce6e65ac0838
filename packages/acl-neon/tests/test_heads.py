"""Small layers on one input are merged, and keep their results."""

import pytest

from acl.core import CompileOptions, DataType
from acl.core.testing import Case, check
from acl.neon.backend import NeonBackend


@pytest.mark.tiny
@pytest.mark.parametrize(
    ("first", "sides", "depthwise_layers"),
    [(None, (3, 3, 3), 1), ("relu", (3, 3, 3), 3), (None, (3, 5, 3), 3), (None, (3, 0, 3), 2)],
)
@pytest.mark.parametrize("isa", NeonBackend.devices())
def test_heads(isa, first, sides, depthwise_layers):
    def layers(draft):
        x = draft.tensor(2, 5, 6, 9)
        heads = [draft.conv(x, 2, 1, first), draft.conv(x, 3, bias=False), draft.conv(x, 2)]
        ends = zip(heads, sides, ("logistic", None, "relu"))
        return [draft.depthwise(head, side, activation) if side else head for head, side, activation in ends][::-1]

    case, backend = Case("heads", frozenset(), DataType.F32, layers), NeonBackend(isa)
    assert check(backend, case, CompileOptions(threads=2))
    kernels = "+".join(step.kernel for step in backend.compile(case.build()[0], CompileOptions()).steps)
    assert (kernels.count("gemm"), kernels.count("depthwise")) == (1, depthwise_layers)
