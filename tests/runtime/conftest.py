import pytest

GPUS = [pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("cl", "gles")]


@pytest.fixture(params=["neon", *GPUS])
def target(request):
    return request.param


@pytest.fixture(params=GPUS)
def gpu(request):
    return request.param
