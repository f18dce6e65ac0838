"""The functions that only move or cast elements, against NumPy and ONNX Runtime."""

import numpy as np
import pytest

from acl.core import DataType, Tensor
from acl.core.testing import assert_matches

from .running import OUT, assert_refuses_cleanly, channels_first, channels_last, noise, on_cpus, onnx_runtime, run

X = noise(2, 4, 6, 8)


@on_cpus
def test_as_in_numpy(package):
    for result, expected in [
        (run(package.ReshapeLayer, X, OUT, shape=(8, 48)), X.reshape(8, 48)),
        (run(package.Permute, X, OUT, (2, 0, -1, 1)), X.transpose(2, 0, 3, 1)),
        (run(package.Transpose, X, OUT), X.swapaxes(2, 3)),
        (run(package.Slice, X, OUT, (1, 0, None, 2), (9, -1, None, 7), (1, 1, -2, 3)), X[1:, :-1, ::-2, 2:7:3]),
        (run(package.StackLayer, [X[0], X[1]], -1, OUT), np.stack(X, -1)),
        (run(package.Tile, X, OUT, (2, 1, 1, 3)), np.tile(X, (2, 1, 1, 3))),
        (run(package.Tile, X, OUT, 1), X),
        (run(package.Cast, X * 9, OUT, data_type=DataType.S32), np.int32(X * 9)),
        (run(package.ChannelShuffleLayer, X, OUT, 2), X[..., [0, 4, 1, 5, 2, 6, 3, 7]]),
        *zip(run(package.Split, X, [OUT] * 3, 2), np.split(X, 3, 2), strict=True),
    ]:
        assert_matches(result, expected, 0)


@on_cpus
def test_split_follows_the_shapes_of_its_outputs(package):
    first, rest = np.zeros((2, 1, 6, 8), np.float32), np.zeros((2, 3, 6, 8), np.float32)
    run(package.Split, X, [first, rest], 1)
    assert np.array_equal(np.concatenate([first, rest], 1), X)


@on_cpus
def test_blocks_move_as_in_onnx_runtime(package):
    planes = channels_first(X)
    deep, wide = (onnx_runtime(kind, planes, blocksize=2) for kind in ("SpaceToDepth", "DepthToSpace"))
    assert_matches(run(package.SpaceToDepthLayer, X, OUT, 2), channels_last(deep), 0)
    assert_matches(run(package.DepthToSpaceLayer, Tensor(planes, "NCHW"), OUT, 2), wide, 0)


USES = {
    "ReshapeLayer": (X, X.reshape(8, 48).copy()),
    "Permute": (X, OUT, (1, 0, 2, 3)),
    "Transpose": (X, OUT),
    "Slice": (X, OUT, 1, 3, 1),
    "Split": (X, [OUT, OUT], 0),
    "StackLayer": ([X, X], 0, OUT),
    "Tile": (X, OUT, 2),
    "Cast": (X, OUT),
    "SpaceToDepthLayer": (X, OUT, 2),
    "DepthToSpaceLayer": (X, OUT, 2),
    "ChannelShuffleLayer": (X, OUT, 2),
}


@pytest.mark.parametrize("name", USES)
def test_bad_arguments(name):
    assert_refuses_cleanly(name, *USES[name])
