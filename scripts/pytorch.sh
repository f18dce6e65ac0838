#!/usr/bin/env bash
# Make an environment with PyTorch (about 6 GB) unless it is there, and print its Python: pytorch.sh [SITE_PACKAGES]
# The exports of models use it. With SITE_PACKAGES, that environment finds here whatever it lacks itself.
set -euo pipefail
folder=${ACL_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/acl-dev}/pytorch-v1
mkdir -p "$folder"
exec 9>"$folder.lock"
flock 9
if [ ! -f "$folder/installed" ]; then
    echo "Installing PyTorch in $folder. This takes some minutes, once." >&2
    "$(dirname "$0")/new_venv.sh" "$folder"
    # /tmp may be too small.
    TMPDIR=$folder "$folder/bin/python" -m pip install --quiet --no-compile --no-cache-dir \
        'torch>=2.9' torchvision timm onnx onnxscript scikit-image >&2
    touch "$folder/installed"
fi
if [ $# -gt 0 ]; then
    packages=$folder/lib/$(basename "$(dirname "$1")")/site-packages
    [ -d "$packages" ] || { echo "$folder was made with another Python. Delete it, and try again." >&2; exit 1; }
    echo "$packages" >"$1/pytorch.pth"
fi
echo "$folder/bin/python"
