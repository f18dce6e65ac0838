"""The builder, constants, the arena planner and the back-end protocol."""

import gc
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acl.core import (
    ActivationInfo,
    Backend,
    CompileOptions,
    DataType,
    LimitError,
    ProgramBuilder,
    ShapeError,
    Step,
    Tensor,
    TensorInfo,
    UnsupportedError,
    limits,
    ops,
)
from acl.core.backend.arena import Lifetime, plan_arena
from acl.core.ir.constant import Constant, WeightCache
from acl.core.reference import ReferenceBackend

RELU, ADD = ops.Activation(ActivationInfo("relu")), ops.Binary(ops.BinaryKind.ADD)


def test_constants_fold_and_dead_nodes_go():
    builder = ProgramBuilder()
    x = builder.input("x", TensorInfo((2,)))
    folded = builder.add(RELU, builder.constant(np.float32([-1, 2])))
    builder.add(RELU, x)
    program = builder.finish([builder.add(ADD, x, folded)])
    assert [node.op for node in program.nodes] == [ADD]
    assert folded.read().tolist() == [0, 2]


def test_an_error_names_its_node_safely():
    builder = ProgramBuilder()
    with pytest.raises(ShapeError, match=r"node 'sum\\n' \(Add\).*\(2,\) and \(3,\)"):
        builder.add(ADD, builder.input("a", TensorInfo((2,))), builder.input("b", TensorInfo((3,))), name="sum\n")


def test_folding_and_node_count_are_bounded(monkeypatch):
    builder = ProgramBuilder()
    with pytest.raises(LimitError, match="folding"):
        builder.add(ops.Broadcast((2**31 - 1,)), builder.constant(np.float32(1)))
    monkeypatch.setattr(limits, "MAX_NODES", 1)
    x = builder.add(RELU, builder.input("x", TensorInfo((1,))))
    with pytest.raises(LimitError, match="nodes"):
        builder.add(RELU, x)


def test_keys_tell_constants_apart():
    zeros = np.zeros(4, np.float32)
    assert Constant(zeros).key == Constant(zeros.copy()).key
    others = [zeros, zeros + 1, zeros.reshape(2, 2), zeros.view(np.int32), np.zeros(10**4), np.ones(10**4)]
    assert len({Constant(array).key for array in others}) == len(others)


def test_a_derived_constant_is_computed_when_read_and_not_kept():
    source, calls = Constant(np.ones(10**4)), []
    first, second = (Constant.derive("double", [source], lambda x: calls.append(1) or x * 2) for _ in range(2))
    assert first.key == second.key != Constant.derive("other", [source], np.negative).key
    assert not calls
    assert first.read()[0] == first.read()[-1] == len(calls) == 2


def test_a_long_chain_of_derived_constants_does_not_recurse():
    constant = Constant(np.zeros(1))
    for _ in range(3000):
        constant = Constant.derive("increment", [constant], lambda x: x + 1)
    assert constant.read().tolist() == [3000]


def test_packed_weights_are_shared_while_they_are_used():
    cache, constant = WeightCache(), Constant(np.ones(3))
    packed = cache.get(constant, "form", np.negative)
    assert cache.get(constant, "form", np.negative) is packed
    assert cache.get(constant, "other form", np.negative) is not packed
    del packed
    gc.collect()
    assert len(cache) == 0


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(
    st.lists(st.tuples(st.integers(0, 999), st.integers(0, 99), st.integers(0, 70)), max_size=30),
    st.sampled_from([0, 200]),  # a crowd is placed by another method
)
def test_tensors_alive_together_never_share_bytes(spans, crowd):
    lifetimes = [Lifetime(nbytes, first, first + length) for nbytes, first, length in spans]
    lifetimes += [Lifetime(7 * index, index % 50, 50 + index % 23) for index in range(crowd)]
    offsets, total = plan_arena(lifetimes)
    assert all(offset % 64 == 0 and offset + each.nbytes <= total for offset, each in zip(offsets, lifetimes))
    for (start, one), (other_start, other) in itertools.combinations(zip(offsets, lifetimes), 2):
        if one.nbytes and other.nbytes and one.first <= other.last and other.first <= one.last:
            assert start + one.nbytes <= other_start or other_start + other.nbytes <= start


def test_a_later_crowd_takes_the_room_of_an_earlier_one():
    small = [Lifetime(64, step, 20_000 + step * 7 % 1000) for step in range(20_000)]
    large = [Lifetime(128, 30_000 + step, 40_000) for step in range(10_000)]
    assert plan_arena(small + large)[1] == 64 * 20_000


def test_a_chain_needs_room_for_two_tensors():
    assert plan_arena([Lifetime(640, step, step + 1) for step in range(100)])[1] == 1280
    with pytest.raises(LimitError, match="GiB"):
        plan_arena([Lifetime(2**33, 0, 1)] * 3)


class OnlyDense(Backend):
    name, lowerings = "partial", {ops.Dense: print}

    def compile(self, program, options):
        self.require_support(program)


def test_a_back_end_lists_all_that_it_refuses():
    builder = ProgramBuilder()
    x = builder.input("x", TensorInfo((2, 2)))
    program = builder.finish([builder.add(RELU, builder.add(ops.Dense(), x, x, name="fc"), name="relu")])
    with pytest.raises(UnsupportedError, match=r"'fc'.*constant weights.*'relu'.*no kernel"):
        OnlyDense().compile(program, CompileOptions())


def test_only_light_work_may_run_on_the_host():
    builder = ProgramBuilder()
    for info in (TensorInfo((2,)), TensorInfo((2,), DataType.S64), TensorInfo((0,))):
        builder.add(RELU, builder.input("x", info))
    builder.add(ops.ArgMax(0), builder.inputs[0])
    assert [node.may_run_on_host for node in builder.nodes] == [False, True, True, True]


def test_a_fused_step_counts_only_what_crosses_its_edge():
    builder = ProgramBuilder()
    product = builder.add(ops.Dense(), builder.input("x", TensorInfo((2, 3))), builder.constant(np.ones((5, 3), "f4")))
    builder.add(RELU, product)
    step = Step.of(builder.nodes, "target", "kernel")
    assert (step.op, step.multiply_adds, step.bytes_moved) == ("Dense+Activation", 30, 4 * (6 + 15 + 10))


def test_a_bound_call_may_work_in_place():
    builder = ProgramBuilder()
    program = builder.finish([builder.add(ops.Transpose((1, 0)), builder.input("x", TensorInfo((2, 2))))])
    tensor = Tensor(np.float32([[1, 2], [3, 4]]))
    ReferenceBackend().compile(program, CompileOptions()).bind([tensor], [tensor])()
    assert tensor.numpy().tolist() == [[1, 3], [2, 4]]
