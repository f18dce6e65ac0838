"""Each composite operator's parts, and each simpler form, against the reference's kernel for the whole."""

import numpy as np
import pytest

from acl.core import CompileOptions, DataType, ShapeError, ops
from acl.core.reference import ReferenceBackend
from acl.core.rewrites import forms
from acl.core.rewrites.rewriter import Rewriter
from acl.core.testing import CASES
from acl.core.testing.case import Draft
from acl.core.testing.compare import assert_matches, tolerance

DECOMPOSE = forms.decompose_all_but(())
FORMS = [
    (ops.ConvTranspose2D, DECOMPOSE),
    (ops.Softmax, DECOMPOSE),
    (ops.Normalize, DECOMPOSE),
    (ops.DepthwiseConv2D, forms.remove_depth_multiplier),
    (ops.Dense, forms.add_residual_apart),
    (ops.Pad, forms.pad_by_taking),
    (ops.Pool2D, forms.pool_as_reduction),
    (ops.Reduce, forms.reduce_adjacent_axes),
]


def rewrites_alike(program, inputs, kind, rule):
    """Whether the rule changed the program, whose results it must keep."""
    rewritten = Rewriter.exhaust(program, {kind: [rule]})
    if rewritten.nodes == program.nodes:
        return False
    expected, actual = (ReferenceBackend().compile(each, CompileOptions()).run(inputs) for each in (program, rewritten))
    for value, want, have in zip(program.outputs, expected, actual, strict=True):
        assert_matches(have, want, tolerance(program, value.data_type))
    return True


@pytest.fixture(scope="module")
def built():
    return [case.build() for case in CASES if "tiny" in case.tags and "network" not in case.tags]


@pytest.mark.parametrize(("kind", "rule"), FORMS, ids=lambda each: each.__name__)
def test_a_form_keeps_the_results_of_the_conformance_cases(built, kind, rule):
    assert sum(rewrites_alike(program, inputs, kind, rule) for program, inputs in built) > 0


@pytest.mark.parametrize("data_type", [DataType.F32, DataType.QASYMM8, DataType.QASYMM8_SIGNED], ids=str)
def test_a_transposed_convolution_of_any_geometry_is_its_phases(data_type):
    checked = 0
    for seed in range(150):
        draft = Draft(data_type, seed)

        def pair(low, high, draft=draft):
            return tuple(draft.random.randint(low, high, 2).tolist())

        groups = 1 + seed % 3
        shape = (1 + seed % 2, *pair(1, 5), 2 * groups)
        source = (
            draft.spoilt(*shape) if data_type.is_float and seed % 2 and np.prod(shape) > 2 else draft.tensor(*shape)
        )
        geometry = {"stride": pair(1, 5), "dilation": pair(1, 4), "padding": (pair(-3, 4), pair(-3, 4))}
        try:
            result = draft.weighted(
                ops.ConvTranspose2D, source, (3 * groups, *pair(1, 6), 2), groups=groups, **geometry
            )
        except ShapeError:
            continue
        checked += rewrites_alike(draft.finish([result]), draft.arrays, ops.ConvTranspose2D, DECOMPOSE)
    assert checked > 100
