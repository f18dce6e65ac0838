"""`install()` and `acl exec`, each in a new process."""

import subprocess
import sys

import pytest

# It imports in each way that programs do, also in a worker.
PROGRAM = """
import importlib.util, multiprocessing, sys

def engines():
    import onnxruntime
    import tflite_runtime.interpreter as tflite
    from ai_edge_litert.interpreter import Interpreter
    from onnxruntime.capi.onnxruntime_pybind11_state import NoSuchFile
    try:
        onnxruntime.InferenceSession("none.onnx")
    except NoSuchFile:
        pass
    assert tflite.Interpreter is Interpreter and importlib.util.find_spec("onnxruntime")
    return {each.__module__.split(".")[0] for each in (onnxruntime.InferenceSession, Interpreter)}

if __name__ == "__main__":
    PREPARE
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(engines(), pool.apply(engines), sys.argv[1:])
    sys.exit(7)
"""
ACL = "-m", "acl.graph.cli"


def python(*arguments, folder=None):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, cwd=folder, timeout=300)


@pytest.mark.parametrize(
    ("command", "preparation"),
    [
        ([*ACL, "exec", "program.py"], "pass"),
        ([*ACL, "exec", "-m", "program"], "pass"),
        (["program.py"], "import acl.graph.compat as compat; compat.install(); engines(); compat.install()"),
    ],
)
def test_a_program_and_its_workers_get_acl(command, preparation, tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM.replace("PREPARE", preparation))
    done = python(*command, "--help", "--", "a b", folder=tmp_path)
    assert (done.stdout, done.returncode) == ("{'acl'} {'acl'} ['--help', '--', 'a b']\n", 7), done.stderr


def test_nothing_is_replaced_unasked_and_a_late_install_is_refused():
    done = python(
        "-c",
        "from acl.graph.compat import install, litert, onnxruntime as ours\n"
        "import onnxruntime\n"
        "print(onnxruntime is ours)\n"
        "install()",
    )
    assert done.stdout == "False\n"
    assert "StateError: onnxruntime is already imported" in done.stderr
