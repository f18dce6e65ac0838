import pytest

from .catalogue import PHOTOS

GPUS = [pytest.param(name, marks=[pytest.mark.slow, getattr(pytest.mark, name)]) for name in ("cl", "gles")]


@pytest.fixture(params=["neon", *GPUS])
def target(request):
    return request.param


@pytest.fixture
def photos(target):
    """Software GPUs are slow, so they get one photo."""
    return PHOTOS if target == "neon" else ("chelsea.png",)
