"""Fixtures for the real models and photos, which are not part of the repository."""

import os
from pathlib import Path

import pytest


def data_folder(variable, holds):
    """The folder that `variable` names. Without one the test is skipped, except in CI, where that would hide it."""
    value = os.environ.get(variable)
    if value and Path(value).is_dir():
        return Path(value).resolve()
    if value:
        pytest.fail(f"{variable} is {value!r}, which is not a folder", pytrace=False)
    reason = f"set {variable} to a folder with {holds} (see docs/development.md)"
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def models_dir():
    return data_folder("ACL_TEST_MODELS", "the published TFLite and ONNX models")


@pytest.fixture(scope="session")
def photos_dir():
    return data_folder("ACL_TEST_PHOTOS", "the sample photos")


@pytest.fixture(scope="session")
def classifiers_dir():
    return data_folder("ACL_TEST_CLASSIFIERS", "the exported classifiers")


def pytest_addoption(parser):
    parser.addoption("--sample", type=int, metavar="N", help="run only N evenly spaced cases of a parametrised test")


def pytest_itemcollected(item):
    """Exporting the classifiers needs PyTorch, which the quick tests do without."""
    if "classifiers_dir" in getattr(item, "fixturenames", ()):
        item.add_marker(pytest.mark.slow)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    count = config.getoption("--sample")
    if not count:
        return
    cases = {}
    for item in items:
        cases.setdefault(item.nodeid.partition("[")[0], []).append(item)
    kept = {group[index * len(group) // count] for group in cases.values() for index in range(count)}
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]
