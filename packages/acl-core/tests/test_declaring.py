"""An operator is a frozen dataclass in each way of meeting it, though that is done at its first use."""

import dataclasses
import inspect

import pytest

from acl.core import ops
from acl.core.ops.declaring import operator_fields


@pytest.fixture
def unused():
    @operator_fields()
    class Scaled(ops.Softmax):
        factor: float = 2.0

    return Scaled


def test_instances(unused):
    op = unused(1, factor=3.0)
    assert (op.axis, op.factor, op.changed(axis=0).factor) == (1, 3.0, 3.0)
    match op:
        case unused(axis):
            assert axis == 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        op.factor = 4.0
    with pytest.raises(TypeError, match="axis"):
        unused()


def test_its_signature(unused):
    assert inspect.signature(unused).parameters["factor"].default == 2.0


def test_its_fields(unused):
    assert dataclasses.fields(unused)[-1].name == "factor"


def test_a_dataclass_of_another_package_derives_from_it(unused):
    @dataclasses.dataclass(frozen=True)
    class Shifted(unused):
        shift: float = 0.0

    assert (Shifted(1, shift=5.0).factor, Shifted(1, shift=5.0).shift) == (2.0, 5.0)
