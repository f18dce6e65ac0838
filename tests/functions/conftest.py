import importlib

import pytest


@pytest.fixture(
    scope="module",
    params=["neon", pytest.param("cl", marks=pytest.mark.cl), pytest.param("gles", marks=pytest.mark.gles)],
)
def backend(request):
    """Each package that offers the layer functions."""
    return importlib.import_module(f"acl.{request.param}")
