import pytest

GPUS = [pytest.param(name, marks=[pytest.mark.slow, getattr(pytest.mark, name)]) for name in ("cl", "gles")]


@pytest.fixture(params=["neon", *GPUS])
def target(request):
    return request.param
