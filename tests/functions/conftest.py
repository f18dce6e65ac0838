import importlib

import pytest


@pytest.fixture(
    scope="module",
    params=["neon", pytest.param("cl", marks=pytest.mark.cl), pytest.param("gles", marks=pytest.mark.gles)],
)
def backend(request):
    """Each package that offers the layer functions."""
    return importlib.import_module(f"acl.{request.param}")


@pytest.fixture
def package(request):
    """The one that `running.on_cpus` or `running.everywhere` names, the reference among them."""
    return importlib.import_module(f"acl.{request.param}")
