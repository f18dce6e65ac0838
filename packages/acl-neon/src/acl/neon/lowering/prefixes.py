"""Finds the outputs that are an input with more appended, and so may lie where that input does."""

from __future__ import annotations

from acl.core import Program, Value, ops
from acl.core.sizes import surely_equal


def prefixes(program: Program) -> dict[int, int]:
    """For each such output's position, that input's. Only a plain copy of the input writes those first bytes."""
    writers = program.writers()
    inputs = {value: position for position, value in enumerate(program.inputs)}

    def first_bytes(value: Value) -> Value:
        while node := writers.get(value):
            appends = isinstance(node.op, ops.Concat) and all(surely_equal(n, 1) for n in value.shape[: node.op.axis])
            if not (appends or isinstance(node.op, ops.Reshape)):
                break
            value = node.operands[0]
        return value

    return {
        position: inputs[source]
        for position, value in enumerate(program.outputs)
        if not value.data_type.is_quantized and (source := first_bytes(value)) in inputs
    }
