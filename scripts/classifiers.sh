#!/usr/bin/env bash
# Export the classifiers of the tests and benchmarks that FOLDER lacks: classifiers.sh FOLDER
set -euo pipefail
folder=$1

missing=()
for name in resnet18 resnet50 mobilenet_v1 mobilenet_v2 mobilenet_v3_small efficientnet_b0 squeezenet1_1 \
    convnext_atto densenet121 shufflenet_v2_x1_0 dynamic/{resnet18,resnet50,mobilenet_v2}; do
    [ -f "$folder/$name.onnx" ] || missing+=("$folder/$name.onnx")
done
[ ${#missing[@]} -gt 0 ] || exit 0

echo "Exporting ${#missing[@]} classifiers to $folder. This takes some minutes, once."
mkdir -p "$folder"
python=$("$(dirname "$0")/pytorch.sh")
"$python" "$(dirname "$0")/export_classifiers.py" "${missing[@]}"
