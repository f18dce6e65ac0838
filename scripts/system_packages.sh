#!/usr/bin/env bash
# Install the Debian or Ubuntu packages that a job needs and the machine lacks: system_packages.sh build|test|slow|arm
set -euo pipefail

is_recent() { "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; }

python_packages() {
    local python=${PYTHON:-python3}
    if ! command -v "$python" >/dev/null; then
        echo python3-venv python3-dev
    elif ! is_recent "$python"; then
        echo python3.11-venv python3.11-dev  # Ubuntu 22.04
    else
        "$python" - <<'PYTHON'
import importlib.util, os, sys, sysconfig
name = "python{}.{}".format(*sys.version_info)
if not importlib.util.find_spec("ensurepip"):
    print(f"{name}-venv")
if not os.path.exists(os.path.join(sysconfig.get_path("include"), "Python.h")):
    print(f"{name}-dev")
PYTHON
    fi
}

wanted() {
    echo build-essential ca-certificates
    python_packages
    [ "$1" != build ] || return 0
    echo git ccache pocl-opencl-icd ocl-icd-libopencl1 oclgrind
    echo libegl1 libegl-mesa0 libgl1-mesa-dri libgles2 libgl1 glslang-tools xvfb xauth
    echo xvfb xauth  # for the test that runs acl-gles beside a GLX context
    [ "$(uname -m)" = x86_64 ] || echo libegl-dev libgl-dev libx11-dev  # moderngl is built from source there
    [ "$1" != test ] || return 0
    echo qemu-user
    [ "$(uname -m)" = aarch64 ] || echo gcc-aarch64-linux-gnu libc6-dev-arm64-cross
    echo clang
    if [ "$1" = arm ]; then echo llvm-19; else compgen -c llvm-mca >/dev/null || echo llvm; fi
}

missing() {
    for package in $(wanted "$1"); do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed || echo "$package"
    done
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        echo "There is no sudo here. Ask an administrator to install:" $(missing "$job") >&2
        exit 1
    fi
}

job=$1
if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu. Going on in the hope that it has what docs/development.md lists." >&2
    exit 0
fi
# The second pass is for a Python that the first one installed, and that turns out too old.
for _ in 1 2; do
    [ -n "$(missing "$job")" ] || break
    apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 -o Acquire::Retries=3)
    as_root "${apt[@]}" update || echo "Going on with the package lists that there are." >&2
    echo "Installing" $(missing "$job")
    as_root "${apt[@]}" install -y --no-install-recommends $(missing "$job") >/dev/null
done
