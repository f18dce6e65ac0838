"""Dense layers whose depth is cut into slices, and chains over the rows of tensors of any rank."""

import numpy as np
import pytest

from acl.core import ActivationInfo, CompileOptions, DataType, ops
from acl.core.testing import Case, check
from acl.core.testing.case import Draft
from acl.neon import machine
from acl.neon.backend import NeonBackend
from acl.neon.lowering import chains

pytestmark = pytest.mark.parametrize("isa", NeonBackend.devices())


@pytest.mark.parametrize(("rows", "depth", "filters"), [(1, 801, 70), (13, 1000, 201), (110, 803, 50)])
def test_slices_change_no_bit(isa, rows, depth, filters, monkeypatch):
    def layer(draft):
        source, weights, bias = draft.tensor(rows, depth), draft.fixed(filters, depth), draft.fixed(filters)
        dense = ops.Dense(activation=ActivationInfo("gelu"))
        return [draft.add(dense, source, weights, bias, draft.tensor(rows, filters))]

    case, backend = Case("slices", frozenset(), DataType.F32, layer), NeonBackend(isa)
    program, inputs = case.build()
    monkeypatch.setattr(machine, "l2_bytes", lambda: 1 << 30)
    (whole,) = backend.compile(program, CompileOptions(threads=1)).run(inputs)
    monkeypatch.setattr(machine, "l2_bytes", lambda: 1 << 16)
    assert check(backend, case, CompileOptions(threads=1))
    for threads in (1, 3):
        np.testing.assert_array_equal(backend.compile(program, CompileOptions(threads=threads)).run(inputs)[0], whole)


@pytest.mark.parametrize("outer", [(301,), (2, 77), (2, 9, 11), (2, 3, 5, 7)], ids=str)
def test_a_gated_feed_forward_block_is_one_chain(isa, outer, monkeypatch):
    monkeypatch.setattr(chains, "_cost", lambda context, nodes: 1)
    draft, backend = Draft(DataType.F32, 0), NeonBackend(isa)
    source = draft.tensor(*outer, 24)
    normal = draft.add(ops.Normalize((len(outer),)), source, draft.fixed(24), draft.fixed(24))
    wide = draft.add(ops.Dense(activation=ActivationInfo("gelu")), normal, draft.fixed(128, 24))
    gated = draft.binary("add", draft.binary("mul", wide, draft.tensor(*outer, 128)), draft.fixed(128))
    narrow = draft.add(ops.Dense(), gated, draft.fixed(24, 128), draft.fixed(24), source)
    program = draft.finish([draft.add(ops.Softmax(len(outer)), narrow)])
    (apart,) = backend.compile(program, CompileOptions(threads=1, fuse=False)).run(draft.arrays)
    for threads in (1, 3):
        chained = backend.compile(program, CompileOptions(threads=threads))
        assert len(chained.steps) == 1
        np.testing.assert_array_equal(chained.run(draft.arrays)[0], apart)
