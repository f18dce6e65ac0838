"""A model's way through a compiled file, for the tests of both importers."""

import contextlib
from unittest import mock

import numpy as np

import acl.graph
from acl.graph import sources


@contextlib.contextmanager
def without_importing():
    with mock.patch.object(sources, "_import", side_effect=AssertionError("the model was imported again")):
        yield


def assert_same(results, expected):
    assert len(results) == len(expected)
    for result, wanted in zip(results, expected):
        np.testing.assert_array_equal(result, wanted, strict=True)


def assert_survives(source, feeds, path, runs=1):
    """The file gives the bits of a new model. Unless there is a loop or a branch, it needs no importer for that."""
    with acl.graph.load(source, "neon", threads=2) as model:
        expected = [model.run(feeds) for _ in range(runs)]
        model.save(path)
        needs_graph = any(stage.handover and stage.handover.steps for stage in _stages(model))
    with contextlib.nullcontext() if needs_graph else without_importing(), acl.graph.load(path) as compiled:
        for wanted in expected:
            assert_same(compiled.run(feeds), wanted)
        assert (compiled.inputs, compiled.outputs, compiled.metadata) == (model.inputs, model.outputs, model.metadata)


def _stages(model):
    return [stage for each in model._planner.stages().values() for stage in each]
