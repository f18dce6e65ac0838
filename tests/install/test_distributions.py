"""What the sdists and wheels hold."""

import email
import platform
import tarfile
import tomllib
import zipfile

import pytest
from packaging.requirements import Requirement

PACKAGES = ["core", "neon", "cl", "gles", "graph"]
BUILD_ONLY = {".pyx", ".pxd", ".pxi", ".h"}
BUILD_PRODUCTS = {".pyc", ".so", ".c", ".html"}


def settings(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())


def sources(repository, package):
    root = repository / "packages" / f"acl-{package}" / "src"
    files = (path for path in (root / "acl").rglob("*") if path.is_file() and path.suffix not in BUILD_PRODUCTS)
    return [path.relative_to(root) for path in files]


def from_dist_info(wheel, name):
    with zipfile.ZipFile(wheel) as archive:
        (path,) = (path for path in archive.namelist() if path.endswith(f".dist-info/{name}"))
        return archive.read(path).decode()


def test_all_packages_have_one_version(repository):
    assert sorted(path.name for path in (repository / "packages").iterdir()) == sorted(f"acl-{p}" for p in PACKAGES)
    projects = [settings(repository / "packages" / f"acl-{package}")["project"] for package in PACKAGES]
    (version,) = {project["version"] for project in projects}
    assert f'__version__ = "{version}"' in (repository / "packages/acl-core/src/acl/core/__init__.py").read_text()
    for project in projects[1:]:
        siblings = [requirement for requirement in project["dependencies"] if requirement.startswith("acl")]
        assert siblings == [f"acl-core=={version}"]


def test_the_top_level_build_has_what_acl_neon_needs(repository):
    assert settings(repository)["build-system"] == settings(repository / "packages/acl-neon")["build-system"]


@pytest.mark.parametrize("package", PACKAGES)
def test_a_wheel_holds_its_own_package_whole_and_nothing_else(package, built, repository):
    names = {name for name in zipfile.ZipFile(built(package, ".whl")).namelist() if ".dist-info/" not in name}
    compiled = {name for name in names if name.endswith(".so")}
    assert names - compiled == {str(path) for path in sources(repository, package) if path.suffix not in BUILD_ONLY}
    assert all(name.startswith(f"acl/{package}/") for name in names)
    assert f"acl/{package}/py.typed" in names
    assert bool(compiled) == (package == "neon")
    assert {name.replace(".abi3.so", ".pyi") for name in compiled} <= names


def test_acl_neons_wheel_has_every_instruction_set_of_its_architecture(built):
    wheel = built("neon", ".whl")
    sets = {"x86_64": ["avx2", "avx512", "avx512vnni"], "aarch64": ["neon", "neondot"]}.get(platform.machine(), [])
    assert {f"acl/neon/ukernels/{name}.abi3.so" for name in ["generic", *sets]} <= {*zipfile.ZipFile(wheel).namelist()}


@pytest.mark.parametrize("package", PACKAGES)
def test_a_wheel_carries_the_licence(package, built, repository):
    assert from_dist_info(built(package, ".whl"), "licenses/LICENSE") == (repository / "LICENSE").read_text()


@pytest.mark.parametrize("package", PACKAGES)
def test_a_wheel_requires_no_path_and_no_other_engine(package, built):
    metadata = email.message_from_string(from_dist_info(built(package, ".whl"), "METADATA"))
    requirements = [Requirement(line) for line in metadata.get_all("Requires-Dist")]
    assert not any(requirement.url for requirement in requirements)
    engines = {"onnxruntime", "openvino", "ncnn", "ai-edge-litert", "torch", "tensorflow"}
    assert engines.isdisjoint(requirement.name for requirement in requirements)


@pytest.mark.parametrize("package", [*PACKAGES, "compute"])
def test_an_sdist_holds_no_build_product(package, built):
    with tarfile.open(built(package, ".tar.gz")) as archive:
        assert [name for name in archive.getnames() if name.endswith(tuple(BUILD_PRODUCTS))] == []
