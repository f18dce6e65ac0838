"""The conformance cases cover what they promise, and `check` catches each kind of fault."""

import numpy as np
import pytest

from acl.core import AclError, ActivationFunction, Backend, DataType, Executable, QuantizationInfo, Status, ops
from acl.core.numerics.evaluate import KERNELS
from acl.core.reference import ReferenceBackend
from acl.core.testing import CASES, check

BY_NAME = {case.name: case for case in CASES}


@pytest.fixture(scope="module")
def programs():
    return {case: case.build()[0] for case in CASES}


class Faulty(Backend):
    """The reference, with `fault(outputs, inputs, how many runs came before)` applied to its outputs."""

    name, lowerings = "faulty", KERNELS

    def __init__(self, fault=lambda outputs, inputs, runs: outputs):
        self.fault = fault

    def compile(self, program, options):
        inner, fault, runs = ReferenceBackend().compile(program, options), self.fault, iter(range(9))

        class Spoilt(Executable):
            profile = None

            def run(self, inputs):
                return fault(inner.run(inputs), inputs, next(runs))

        return Spoilt(program)


def test_the_reference_passes():
    assert len(BY_NAME) == len(CASES)
    assert all(check(ReferenceBackend(), case) for case in CASES if "tiny" in case.tags)


def test_cases_repeat_exactly():
    first, second = (BY_NAME["conv-3x3-f32"].build()[1][0] for _ in range(2))
    assert first is not second
    assert first.tobytes() == second.tobytes()


@pytest.mark.parametrize("data_type", [DataType.F32, DataType.F16, DataType.QASYMM8, DataType.QASYMM8_SIGNED])
def test_every_operator_is_covered_in_every_type_that_it_takes(programs, data_type):
    nodes = [node for program in programs.values() for node in program.nodes]
    assert {type(node.op) for node in nodes} == {kind for kind in KERNELS if not kind.is_random}
    covered = {
        type(node.op) for node in nodes if data_type in {value.data_type for value in (*node.operands, node.output)}
    }
    quantization = QuantizationInfo(0.1) if data_type.is_quantized else None
    for node in (node for node in nodes if type(node.op) not in covered and node.source.data_type is DataType.F32):
        infos = [
            info.with_type(data_type, quantization) if info and info.data_type is DataType.F32 else info
            for info in node.input_infos
        ]
        with pytest.raises(AclError):
            node.op.infer(infos)


def test_every_activation_is_covered_alone_and_fused(programs):
    for kind in (ops.Activation, ops.Conv2D):
        uses = [node.op for program in programs.values() for node in program.nodes if isinstance(node.op, kind)]
        assert {op.activation.function for op in uses} == set(ActivationFunction)


def test_tiny_cases_are_tiny(programs):
    for case, program in programs.items():
        work = sum(node.multiply_adds + node.operands[0].info.size + node.output.info.size for node in program.nodes)
        assert work < 70_000 or "tiny" not in case.tags, case


@pytest.mark.parametrize(
    ("name", "fault", "words"),
    [
        ("conv-1x1-f32", lambda outputs, inputs, runs: [outputs[0] * np.float32(1.0001)], "off by"),
        ("conv-1x1-qasymm8", lambda outputs, inputs, runs: [outputs[0] | 1], "off by"),
        ("conv-1x1-f16", lambda outputs, inputs, runs: [outputs[0].astype("f4")], "is float32"),
        ("pool-max-nan-f32", lambda outputs, inputs, runs: [np.nan_to_num(outputs[0])], "for nan"),
        ("conv-1x1-f32", lambda outputs, inputs, runs: [np.where(outputs[0] > 0, outputs[0], np.nan)], "nan for"),
        ("conv-1x1-f32", lambda outputs, inputs, runs: [outputs[0] + np.float32(runs * 1e-6)], "second run"),
        ("conv-1x1-f32", lambda outputs, inputs, runs: (runs and inputs[0].fill(0)) or outputs, "was changed"),
        ("transpose-identity-f32", lambda outputs, inputs, runs: inputs, "not a new array"),
        ("conv_gemm-3x3-f32", lambda outputs, inputs, runs: outputs, "was forced"),
    ],
)
def test_faults_are_caught(name, fault, words):
    with pytest.raises(AssertionError, match=words):
        check(Faulty(fault), BY_NAME[name])


def test_only_host_work_may_be_refused():
    backend = Faulty()
    backend.refusal = lambda node: "not today"
    assert check(backend, BY_NAME["topk-largest-f32"]) is False
    with pytest.raises(AssertionError, match="not today"):
        check(backend, BY_NAME["conv-1x1-f32"])


def test_the_back_end_reads_the_placed_inputs():
    placed, seen = [], []

    def place(array):
        placed.append(array.copy())
        return placed[-1]

    check(Faulty(lambda outputs, inputs, runs: seen.extend(inputs) or outputs), BY_NAME["conv-1x1-f32"], place=place)
    assert seen[0] is placed[0]


def test_a_refusal_that_is_not_named_fails():
    class Lacking(ReferenceBackend):
        def validate(self, node):
            return Status.unsupported("it is shy") if isinstance(node.op, ops.Where) else Status()

    case = BY_NAME["compare-where-f32"]
    assert not check(Lacking(), case, refusals=["shy"])
    with pytest.raises(AssertionError, match="is refused: it is shy"):
        check(Lacking(), case, refusals=["it is"])
