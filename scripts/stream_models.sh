#!/usr/bin/env bash
# Prepare the benchmarks' models that FOLDER lacks, but for the classifiers: stream_models.sh FOLDER CLASSIFIERS
# The tools go into an environment of their own, which is removed afterwards. The exports also use that of pytorch.sh.
set -euo pipefail
folder=$1 classifiers=$2 scripts=$(dirname "$0")

missing=()
want() { for name; do [ -f "$folder/$name.onnx" ] || missing+=("$name"); done; }
want distilgpt2_step vit_tiny swin_tiny mobilevit_xs whisper_tiny_encoder detr_r50 crnn_bilstm r3d_18
exports=${#missing[@]}
want minilm minilm_q8 ppocr_v4_rec ppocr_v4_det silero_vad piper nms_tail
floats=${#missing[@]}
want resnet50_qdq vit_tiny_qdq minilm_qdq minilm_q4
[ ${#missing[@]} -gt 0 ] || exit 0

echo "Preparing ${missing[*]} in $folder. This may take some minutes, once."
mkdir -p "$folder"
tools=$(mktemp -d "$folder/.tools-XXXXXX")  # /tmp may be too small
trap 'rm -rf "$tools"' EXIT
"$scripts/new_venv.sh" "$tools"
add() { TMPDIR=$tools "$tools/bin/python" -m pip install --quiet --no-compile --no-cache-dir "$@"; }
add huggingface_hub onnx onnx-ir onnxruntime sympy
add --no-deps rapidocr-onnxruntime==1.4.4 silero-vad
if [ "$exports" != 0 ]; then
    "$scripts/pytorch.sh" "$tools"/lib/*/site-packages >/dev/null
    add 'transformers>=5'
fi
[ "$floats" = 0 ] || "$tools/bin/python" "$scripts/prepare_stream_models.py" "$folder" "${missing[@]:0:floats}"
"$tools/bin/python" "$scripts/prepare_8_bit_models.py" "$folder" "$classifiers" "${missing[@]:floats}"
