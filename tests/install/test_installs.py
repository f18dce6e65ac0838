"""Installs into fresh environments, each of which then runs a model from outside the checkout."""

import json
import os
import platform
import subprocess
import sys
import tomllib

import numpy as np
import onnx
import pytest

pytestmark = pytest.mark.slow

DEPENDENCIES = {"neon": set(), "cl": {"pyopencl"}, "gles": {"moderngl", "glcontext"}}
# moderngl has no wheel for Arm.
NO_COMPILER = ["--only-binary", ":all:"] if platform.machine() == "x86_64" else []
RUN_MODEL = """
import json, sys, numpy, acl.graph
model = acl.graph.load("net.onnx", target=sys.argv[1])
numpy.save("y.npy", model.run(numpy.load("x.npy"))[0])
print(json.dumps(sorted({step.target for step in model.steps})))
"""


class Environment:
    """A virtual environment in a folder that also holds a small model and its input."""

    def __init__(self, folder):
        self.folder = folder
        self.python = folder / "venv" / "bin" / "python"
        self.run("uv", "venv", "--python", sys.executable, "venv")

        random = np.random.default_rng(0)
        x, weights = random.standard_normal((1, 3, 9, 9), np.float32), random.standard_normal((5, 3, 3, 3), np.float32)
        model = onnx.parser.parse_model("""
            <ir_version: 8, opset_import: ["" : 17]>
            net (float[1, 3, 9, 9] x) => (float[1, 5, 7, 7] y) { sums = Conv(x, w)  y = Relu(sums) }""")
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
        onnx.save(model, folder / "net.onnx")
        np.save(folder / "x.npy", x)
        patches = np.lib.stride_tricks.sliding_window_view(x.astype(np.float64), (3, 3), axis=(2, 3))
        self.expected = np.maximum(np.einsum("nchwij,ocij->nohw", patches, weights), 0)

    def run(self, *command, succeeds=True):
        variables = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
        result = subprocess.run(command, cwd=self.folder, env=variables, capture_output=True, text=True)
        assert (result.returncode == 0) == succeeds, result.stdout + result.stderr
        return result.stdout if succeeds else result.stderr

    def uv_pip(self, command, *arguments):
        return self.run("uv", "pip", command, "--python", self.python, *arguments)

    def acl(self, *arguments, succeeds=True):
        return self.run(self.python.with_name("acl"), *arguments, succeeds=succeeds)

    def installed(self):
        return {entry["name"] for entry in json.loads(self.uv_pip("list", "--format", "json"))}

    def assert_runs_model(self, target):
        assert json.loads(self.run(self.python, "-c", RUN_MODEL, target)) == [target]
        np.testing.assert_allclose(np.load(self.folder / "y.npy"), self.expected, atol=1e-4 * self.expected.max())

    def refusal(self, target):
        message = self.acl("bench", "net.onnx", "--target", target, succeeds=False)
        assert "Traceback" not in message
        return " ".join(message.split())


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path)


@pytest.mark.parametrize("backend", DEPENDENCIES)
def test_a_back_end_needs_only_core_and_graph(backend, environment, built):
    environment.uv_pip("install", *NO_COMPILER, *(built(package, ".whl") for package in ("core", "graph", backend)))
    environment.assert_runs_model(backend)
    for other in DEPENDENCIES.keys() - {backend}:
        assert environment.installed().isdisjoint({f"acl-{other}", *DEPENDENCIES[other]})
        assert f"pip install ./packages/acl-core ./packages/acl-{other}" in environment.refusal(other)


def test_uninstalling_a_package_leaves_the_others_working(environment, built):
    environment.uv_pip("install", *(built(package, ".whl") for package in ("core", "graph", *DEPENDENCIES)))
    environment.uv_pip("uninstall", "acl-cl")
    environment.assert_runs_model("gles")
    assert "./packages/acl-cl" in environment.refusal("cl")
    environment.uv_pip("uninstall", "acl-gles")
    environment.assert_runs_model("neon")
    environment.uv_pip("uninstall", "acl-graph")
    sums = (
        "import numpy as n, acl.neon as b; print(b.conv2d(n.ones((1, 3, 3, 2), 'f'), n.ones((1, 3, 3, 2), 'f')).sum())"
    )
    assert float(environment.run(environment.python, "-c", sums)) == 18


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="the oldest NumPy has no wheels for this Python")
def test_the_oldest_dependencies_that_are_allowed_work(environment, built, repository):
    projects = [tomllib.loads(path.read_text())["project"] for path in repository.glob("packages/*/pyproject.toml")]
    needed = {each for project in projects for each in project["dependencies"] if not each.startswith("acl-")}
    wheels = [built(package, ".whl") for package in ("core", "graph", *DEPENDENCIES)]
    environment.uv_pip("install", "--resolution", "lowest-direct", *wheels, *needed)
    for target in DEPENDENCIES:
        environment.assert_runs_model(target)
        assert "Conv2D" in environment.acl("profile", "net.onnx", "--target", target, "--runs", "1", "--json")


def test_acl_neon_installs_from_its_sdist(environment, built):
    environment.uv_pip("install", built("core", ".whl"), built("graph", ".whl"), built("neon", ".tar.gz"))
    environment.assert_runs_model("neon")


def test_the_top_level_sdist_gives_every_back_end(environment, built):
    environment.uv_pip("install", f"{built('compute', '.tar.gz')}[all]")
    assert {name for name in environment.installed() if name.startswith("acl")} == {"acl-compute"}
    for target in DEPENDENCIES:
        environment.assert_runs_model(target)


def test_pip_installs_the_top_level_package_from_git(environment, built, repository, monkeypatch):
    monkeypatch.setenv("ACL_BUILD_SKIP", "avx2 avx512 avx512vnni neon neondot")  # the test above compiles these
    monkeypatch.setenv("ACL_ISA", "generic")
    pip = [sys.executable, "-m", "pip", "--python", environment.python]
    environment.run(*pip, "install", "--no-compile", f"git+{repository.as_uri()}")
    environment.assert_runs_model("neon")
    assert built("core", ".whl").name.split("-")[1] in environment.acl("--version")
    for backend, binding in (("cl", "pyopencl"), ("gles", "moderngl")):
        assert binding not in environment.installed()
        assert f"pip install {binding}" in environment.refusal(backend)
