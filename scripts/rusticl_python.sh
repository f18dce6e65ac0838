#!/usr/bin/env bash
# Run the Python on PATH with Mesa 25's rusticl as its only OpenCL driver: rusticl_python.sh PYTHON_ARGUMENTS...
# The first call unpacks Debian 13's packages into $ACL_DEV_CACHE, and changes none of the host's. They come from the
# host's own Debian mirror; on another system ACL_DEBIAN_MIRROR must name one, and debian-archive-keyring be installed.
set -euo pipefail
dir=${ACL_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/acl-dev}/rusticl-trixie

if [ ! -f "$dir/icd/rusticl.icd" ]; then
    # shellcheck disable=SC2016
    mirror=${ACL_DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)}
    [ -n "$mirror" ] || { echo "apt knows no Debian mirror. Run apt-get update, or set ACL_DEBIAN_MIRROR." >&2; exit 1; }
    mkdir -p "$dir"/apt/{lists/partial,cache/archives/partial} "$dir"/{root,icd}
    : >"$dir/apt/status"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$dir/apt/sources.list"
    apt=(apt-get -qq -o Dir::State::Lists="$dir/apt/lists" -o Dir::State::status="$dir/apt/status" -o Acquire::Retries=3
         -o Dir::Cache="$dir/apt/cache" -o Dir::Etc::SourceList="$dir/apt/sources.list" -o Dir::Etc::SourceParts=-)
    "${apt[@]}" update
    "${apt[@]}" install -y --download-only --no-install-recommends mesa-opencl-icd
    for deb in "$dir"/apt/cache/archives/*.deb; do dpkg-deb -x "$deb" "$dir/root"; done
    rm -r "$dir/apt"
    ln -sfn llvm-19/lib "$dir/root/usr/lib/lib"  # where the driver looks for Clang's headers
    # The driver has libclc's folder compiled in. A path of the same length leads to file descriptor 9 instead.
    sed -i 's|/usr/lib/clc/|/dev/fd/9////|g' "$dir"/root/usr/lib/*/libRusticlOpenCL.so.1.0.0
    echo libRusticlOpenCL.so.1 >"$dir/icd/rusticl.icd"
fi

# These libraries need their own C library, and so its loader.
libraries=$dir/root/usr/lib/$(uname -m)-linux-gnu
OCL_ICD_VENDORS=$dir/icd RUSTICL_ENABLE=llvmpipe MESA_SHADER_CACHE_DIR=$dir/shaders \
    exec "$libraries"/ld-linux-*.so.? --library-path "$libraries:$dir/root/usr/lib/llvm-19/lib" \
    "$(command -v python)" "$@" 9<"$dir/root/usr/lib/clc"
