#!/usr/bin/env bash
# Run a bare arm64 Python on Mesa 25's driver for a board's GPU: board_python.sh panfrost|v3d PYTHON_ARGUMENTS...
# The driver compiles shaders, and a stand-in for the kernel's side runs nothing. PAN_GPU_ID picks the Mali. Only arm64
# Mesa has these drivers, so the first call unpacks Debian 13's into $ACL_DEV_CACHE, as rusticl_python.sh does.
set -euo pipefail
dir=${ACL_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/acl-dev}/boards-trixie
driver=$1
shift

if [ ! -f "$dir/unpacked" ]; then
    # shellcheck disable=SC2016
    mirror=${ACL_DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)}
    [ -n "$mirror" ] || { echo "apt knows no Debian mirror. Run apt-get update, or set ACL_DEBIAN_MIRROR." >&2; exit 1; }
    mkdir -p "$dir"/apt/{lists/partial,cache/archives/partial} "$dir/root"
    : >"$dir/apt/status"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$dir/apt/sources.list"
    apt=(apt-get -qq -o Dir::State::Lists="$dir/apt/lists" -o Dir::State::status="$dir/apt/status" -o Acquire::Retries=3
         -o Dir::Cache="$dir/apt/cache" -o Dir::Etc::SourceList="$dir/apt/sources.list" -o Dir::Etc::SourceParts=-
         -o APT::Architecture=arm64 -o APT::Architectures=arm64)
    "${apt[@]}" update >&2
    "${apt[@]}" install -y --download-only --no-install-recommends mesa-drm-shim libegl1 libegl-mesa0 libgles2 python3.13 >&2
    for deb in "$dir"/apt/cache/archives/*.deb; do dpkg-deb -x "$deb" "$dir/root"; done
    rm -r "$dir/apt"
    ln -sfn usr/lib "$dir/root/lib"
    : >"$dir/unpacked"
fi

libraries=$dir/root/usr/lib/aarch64-linux-gnu
__EGL_VENDOR_LIBRARY_FILENAMES=$dir/root/usr/share/glvnd/egl_vendor.d/50_mesa.json MESA_SHADER_CACHE_DISABLE=true \
    exec qemu-aarch64 -L "$dir/root" -E LD_LIBRARY_PATH="$libraries" -E LD_PRELOAD="$libraries/lib${driver}_noop_drm_shim.so" \
    -E PYTHONHOME="$dir/root/usr" "$dir/root/usr/bin/python3.13" -S "$@"
