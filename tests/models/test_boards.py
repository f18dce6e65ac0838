"""Mesa's own compilers for Mali and VideoCore take the default shaders without spilling. Nothing is run on a GPU."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

pytestmark = [pytest.mark.slow, pytest.mark.gles]

PRODUCTS = "direct|gemm|separable|depthwise|winograd"
# The layers of timm's vit_tiny_patch16_224 with one of its twelve equal blocks, which saves installing PyTorch.
VIT_TINY = """
<ir_version: 9, opset_import: ["" : 20]>
vit_tiny (float[1, 3, 224, 224] x) => (float[1, 1000] y)
<int64[3] flat = {1, 192, 196}, int64[5] by_heads = {1, 197, 3, 3, 64}, int64[3] by_rows = {1, 197, 192},
 int64 zero = {0}, int64 one = {1}, int64 two = {2}, float scale = {0.125}>
{
    image = Conv <strides = [16, 16]> (x, patch_weights, bias)
    columns = Reshape (image, flat)
    patches = Transpose <perm = [0, 2, 1]> (columns)
    joined = Concat <axis = 1> (class_token, patches)
    tokens = Add (joined, positions)
    normed = LayerNormalization (tokens, gain, bias)
    product = MatMul (normed, qkv_weights)
    qkv = Add (product, qkv_bias)
    split = Reshape (qkv, by_heads)
    heads = Transpose <perm = [2, 0, 3, 1, 4]> (split)
    queries = Gather (heads, zero)
    keys = Gather (heads, one)
    values = Gather (heads, two)
    turned = Transpose <perm = [0, 1, 3, 2]> (keys)
    scaled = Mul (queries, scale)
    scores = MatMul (scaled, turned)
    shares = Softmax (scores)
    attended = MatMul (shares, values)
    side_by_side = Transpose <perm = [0, 2, 1, 3]> (attended)
    rows = Reshape (side_by_side, by_rows)
    projected = MatMul (rows, out_weights)
    biased = Add (projected, bias)
    middle = Add (tokens, biased)
    normed_middle = LayerNormalization (middle, gain, bias)
    wide = MatMul (normed_middle, up_weights)
    biased_wide = Add (wide, up_bias)
    hidden = Gelu (biased_wide)
    narrow = MatMul (hidden, down_weights)
    biased_narrow = Add (narrow, bias)
    end = Add (middle, biased_narrow)
    normed_end = LayerNormalization (end, gain, bias)
    pooled = Gather <axis = 1> (normed_end, zero)
    y = Gemm (pooled, head_weights, head_bias)
}
"""
VIT_TINY_WEIGHTS = {
    "patch_weights": (192, 3, 16, 16),
    "class_token": (1, 1, 192),
    "positions": (1, 197, 192),
    "gain": (192,),
    "bias": (192,),
    "qkv_weights": (192, 576),
    "qkv_bias": (576,),
    "out_weights": (192, 192),
    "up_weights": (192, 768),
    "up_bias": (768,),
    "down_weights": (768, 192),
    "head_weights": (192, 1000),
    "head_bias": (1000,),
}


@pytest.fixture(scope="module")
def vit_tiny(tmp_path_factory):
    model, random = onnx.parser.parse_model(VIT_TINY), np.random.default_rng(0)
    for name, shape in VIT_TINY_WEIGHTS.items():
        model.graph.initializer.append(numpy_helper.from_array(random.standard_normal(shape, np.float32), name))
    path = tmp_path_factory.mktemp("boards") / "vit_tiny.onnx"
    onnx.save(model, path)
    return path


@pytest.mark.parametrize(("board", "renderer"), [("g52", "Mali-G52"), ("g57", "Mali-G57"), ("pi4", "V3D 4.2")])
def test_no_default_product_spills(board, renderer, classifiers_dir, vit_tiny, tmp_path):
    models = [classifiers_dir / "mobilenet_v2.onnx", classifiers_dir / "resnet18.onnx", vit_tiny]
    report = tmp_path / "launches.json"
    options = "--boards", board, "--kernels", PRODUCTS, "--json", report
    command = sys.executable, "-m", "benchmarks.gpu_boards", *models, *options
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    launches = json.loads(report.read_text())
    assert all(launch["board"].startswith(renderer) for launch in launches)
    layers = [launch["model"] for launch in launches if not launch["kernel"].startswith("winograd")]
    assert [layers.count(path.stem) for path in models] == [53, 21, 6]
    assert [launch for launch in launches if launch["spills"] or launch["fills"]] == []
