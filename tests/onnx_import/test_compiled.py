"""Every kind of operator, and so every kernel, comes back from a compiled file with the same bits."""

import numpy as np
import pytest

from ..runtime.compiled_files import assert_survives
from .cases import FAMILIES, Chance, Fed, build
from .control_cases import CONTROL, feeds_of, model_of
from .fused_cases import FUSED
from .signal_cases import SIGNAL_FAMILIES
from .standard_cases import RARER

MAKERS = FAMILIES | RARER | SIGNAL_FAMILIES


@pytest.mark.parametrize("family", MAKERS)
def test_operators(family, tmp_path):
    for seed in range(6):
        model, feeds = MAKERS[family](Chance(seed))
        assert_survives(model.SerializeToString(), feeds, tmp_path / "model.acl")


@pytest.mark.parametrize("family", FUSED)
def test_fused_operators(family, tmp_path):
    model, feeds = FUSED[family](Chance(0), 2, 5, 3)
    assert_survives(model.SerializeToString(), feeds, tmp_path / "model.acl")


@pytest.mark.parametrize("name", CONTROL)
def test_control_flow(name, tmp_path):
    assert_survives(model_of(CONTROL[name]).SerializeToString(), feeds_of(Chance(name), 4, 3), tmp_path / "model.acl")


@pytest.mark.parametrize("dtype", [np.float32, np.float64], ids=["in a kernel", "on the host"])
def test_seeded_random_numbers_start_again(dtype, tmp_path):
    model, feeds = build("RandomUniformLike", 22, [Fed(np.zeros((3, 4), dtype))], seed=1.0)
    assert_survives(model.SerializeToString(), feeds, tmp_path / "model.acl", runs=3)
