#!/usr/bin/env bash
# Unpack an arm64 CPython with NumPy and pytest into DIR, runnable as DIR/python under qemu-user: arm64_python.sh DIR
# It changes none of the host's packages. Debian's apt sources carry arm64. Ubuntu's do not, so there
# ACL_ARM64_SOURCES must name a sources list for its ports archive.
set -euo pipefail
dir=$(realpath -m "$1")
[ ! -x "$dir/python" ] || exit 0

version=$(/usr/bin/python3 -c 'import sys; print(f"3.{max(sys.version_info.minor, 11)}")' 2>/dev/null || echo 3.11)
mkdir -p "$dir"/apt/{lists/partial,cache/archives/partial} "$dir/root"
: >"$dir/apt/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State::Lists="$dir/apt/lists"
     -o Dir::State::status="$dir/apt/status" -o Dir::Cache="$dir/apt/cache" -o Acquire::Retries=3)
[ -z "${ACL_ARM64_SOURCES:-}" ] || apt+=(-o Dir::Etc::SourceList="$ACL_ARM64_SOURCES" -o Dir::Etc::SourceParts=-)
"${apt[@]}" update || true  # a third party's source may lack arm64
"${apt[@]}" install -y --download-only --no-install-recommends "python$version" "libpython$version-dev" libstdc++6 libgomp1 || {
    echo "apt offers no arm64 Python $version. Set ACL_ARM64_SOURCES to a sources list that has one." >&2
    exit 1
}
for deb in "$dir"/apt/cache/archives/*.deb; do dpkg-deb -x "$deb" "$dir/root"; done
rm -r "$dir/apt"
uv pip install --quiet --target "$dir/site" --python-version "$version" --python-platform aarch64-manylinux_2_28 \
    --only-binary :all: numpy pytest hypothesis
ln -sfn "root/usr/include/python$version" "$dir/include"

cat >"$dir/python.new" <<EOF
#!/bin/sh
PYTHONPATH="$dir/site\${PYTHONPATH:+:\$PYTHONPATH}" exec qemu-aarch64 -L "$dir/root" -0 "$dir/python" \\
    -E PYTHONHOME="$dir/root/usr" "$dir/root/usr/bin/python$version" "\$@"
EOF
chmod +x "$dir/python.new"
"$dir/python.new" -c 'import numpy, pytest'
mv "$dir/python.new" "$dir/python"
