"""Rewrites the generated parts of docs/models.md: the importers' operators, and what each back end accepts.

Run it where all back ends are installed and have a device: python scripts/operator_table.py
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from acl.core import (
    ActivationFunction,
    ActivationInfo,
    Backend,
    DataType,
    DataTypeError,
    Node,
    ProgramBuilder,
    QuantizationInfo,
    TensorInfo,
    Value,
    ops,
)
from acl.core.ops.distinct import Unique
from acl.core.ops.dynamic import DequantizeBlocks, IntegerConv2D, IntegerMatMul, QuantizeDynamically
from acl.core.ops.elementwise import COMMON_FORMULAS, BitCast
from acl.core.ops.frames import Channel, Framing, PixelFormat, PrepareFrame
from acl.core.ops.matrices import Determinant
from acl.core.ops.regions import PoolRegions
from acl.graph import registry
from acl.graph.importers import onnx, tflite

PAGE = Path(__file__).parents[1] / "docs" / "models.md"
TARGETS = ("neon", "cl", "gles", "reference")
TYPE_GROUPS = {
    "F32": [DataType.F32],
    "F16": [DataType.F16],
    "Q8": [DataType.QASYMM8, DataType.QASYMM8_SIGNED],
    "int": [DataType.U8, DataType.S8, DataType.S32, DataType.S64],
    "bool": [DataType.BOOL],
}
IMAGE = (1, 8, 8, 4)
DETECTION = ops.DetectionPostProcess(
    classes=2,
    max_detections=2,
    classes_per_detection=1,
    detections_per_class=2,
    per_class=False,
    score_threshold=0,
    iou_threshold=0.5,
    scales=(1, 1, 1, 1),
)


def sample_nodes(data_type: DataType) -> Iterator[tuple[str, Node]]:
    """A small node for each row of the table in which this type is valid."""
    builder = ProgramBuilder()
    quantization = QuantizationInfo(0.5) if data_type.is_quantized else None

    def weights(*shape: int) -> Value:
        return builder.constant(np.ones(shape, data_type.dtype), quantization)

    def fed(*shape: int) -> Value:
        return builder.input("x", TensorInfo(shape, data_type, quantization=quantization))

    def typed(other_type: DataType, *shape: int) -> Value:
        return builder.input("other", TensorInfo(shape, other_type))

    x, volume, right, number = fed(*IMAGE), fed(1, *IMAGE[1:3], 4, 4), fed(4, 4), typed(DataType.F32)
    indices, index, mask = typed(DataType.S32, 2, 1), typed(DataType.S32, 1), typed(DataType.BOOL, *IMAGE)
    samples: list[tuple[str, ops.Operator, list[Value]]] = [
        ("Conv2D", ops.Conv2D(), [x, weights(4, 3, 3, 4)]),
        ("DepthwiseConv2D", ops.DepthwiseConv2D(), [x, weights(3, 3, 4)]),
        ("ConvTranspose2D", ops.ConvTranspose2D(stride=(2, 2)), [x, weights(4, 2, 2, 4)]),
        ("Conv3D", ops.Conv3D(), [volume, weights(4, 2, 2, 2, 4)]),
        ("ConvTranspose3D", ops.ConvTranspose3D(), [volume, weights(4, 2, 2, 2, 4)]),
        ("Dense", ops.Dense(), [x, weights(4, 4)]),
        ("MatMul", ops.MatMul(), [x, right]),
        ("Attention", ops.Attention(scale=0.5), [x, x, x]),
        ("Recurrent", ops.Recurrent(ops.Cell.LSTM), [fed(2, 1, 1, 16), weights(1, 16, 4)]),
        ("Fourier", ops.Fourier(), [fed(8, 2)]),
        ("QuantizeDynamically", QuantizeDynamically(), [x]),
        ("IntegerMatMul", IntegerMatMul(), [x, right]),
        ("IntegerConv2D", IntegerConv2D(), [x, weights(4, 3, 3, 4)]),
        ("DequantizeBlocks", DequantizeBlocks(4), [typed(DataType.U8, 4, 4, 8), right, right]),
        *(("Pool2D", ops.Pool2D(kind, (2, 2)), [x]) for kind in ops.PoolingType),
        *(("Reduce", ops.Reduce(kind, (1, 2)), [x]) for kind in ops.ReduceKind),
        *(
            ("Resize", ops.Resize((16, 16), kind), [x])
            for kind in (ops.Interpolation.NEAREST, ops.Interpolation.LINEAR)
        ),
        ("Softmax", ops.Softmax(3), [x]),
        ("Normalize", ops.Normalize((3,)), [x]),
        ("RmsNormalize", ops.RmsNormalize((3,)), [x]),
        ("LocalResponseNorm", ops.LocalResponseNorm(1, 1, 1.0, 0.75), [x]),
        *(("Activation", ops.Activation(ActivationInfo(kind)), [x]) for kind in ActivationFunction),
        *(
            ("Binary" + " (rarer kinds)" * (kind not in COMMON_FORMULAS), ops.Binary(kind), [x, x])
            for kind in ops.BinaryKind
        ),
        ("Convert (to F32)", ops.Convert(DataType.F32), [x]),
        ("BitCast", BitCast(data_type), [x]),
        ("Reshape", ops.Reshape((x.info.size,)), [x]),
        ("Reinterpret", ops.Reinterpret(data_type, quantization), [x]),
        ("Transpose", ops.Transpose((0, 3, 1, 2)), [x]),
        ("Slice", ops.Slice((range(1), range(4), range(8), range(4))), [x]),
        ("Broadcast", ops.Broadcast((2, *IMAGE[1:])), [x]),
        ("Concat", ops.Concat(3), [x, x]),
        *(("Pad", ops.Pad(((0, 0), (1, 1), (1, 1), (0, 0)), mode), [x]) for mode in ops.PaddingMode),
        ("Take", ops.Take(3, (2, 0)), [x]),
        ("ArgMax", ops.ArgMax(3), [x]),
        ("TopK", ops.TopK(3, 2), [x]),
        ("Gather", ops.Gather(1), [x, indices]),
        ("GatherND", ops.GatherND(), [x, indices]),
        *(("Compare", ops.Compare(kind), [x, x]) for kind in ops.CompareKind),
        ("Where", ops.Where(), [mask, x, x]),
        ("GatherElements", ops.GatherElements(), [right, indices]),
        ("ScatterElements", ops.ScatterElements(), [right, indices, fed(2, 1)]),
        ("ScatterND", ops.ScatterND(), [right, indices, fed(2, 4)]),
        ("NonZero", ops.NonZero(), [x]),
        ("Range", ops.Range(4), [fed(), fed()]),
        ("CumSum", ops.CumSum(1), [x]),
        ("Trilu", ops.Trilu(), [x, index]),
        ("IntegerPower", ops.IntegerPower(), [x, number]),
        ("IntegerNorm", ops.IntegerNorm((1,)), [x]),
        ("GridSample", ops.GridSample(), [x, fed(1, 2, 2, 2)]),
        ("RoiAlign", ops.RoiAlign((2, 2)), [x, fed(1, 4), index]),
        ("PoolRegions", PoolRegions((2, 2)), [x, typed(DataType.F32, 1), *[typed(DataType.F32, 1, 2, 3)] * 2]),
        ("LocateMaxima", ops.LocateMaxima(kernel=(2,), stride=(2,), padding=((0, 0),), dilation=(1,)), [fed(1, 8, 4)]),
        ("Unique", Unique(), [right]),
        ("Determinant", Determinant(), [right]),
        ("NonMaxSuppression", ops.NonMaxSuppression(2), [fed(1, 8, 4), fed(1, 2, 8), number, number]),
        ("DetectionPostProcess", DETECTION, [fed(1, 8, 4), fed(1, 8, 2), fed(8, 4)]),
    ]
    if data_type is DataType.F32:
        samples.append(("Random", ops.Random(ops.Distribution.NORMAL, IMAGE), [builder.constant(np.int64(0))]))
    if data_type is DataType.U8:
        whole = Framing(4, 0, 4, 0, 1)
        samples.append(
            ("PrepareFrame", PrepareFrame(PixelFormat.RGB, whole, whole, (Channel((1, 0, 0)),)), [fed(4, 4, 3)])
        )
    for row, op, operands in samples:
        try:
            builder.add_node(op, operands)
        except DataTypeError:
            continue
        yield row, builder.nodes[-1]


def column(backend: Backend) -> dict[str, str]:
    """For each row, the types in which the back end takes every sample, and in brackets those left to NumPy."""
    rows: dict[str, dict[str, list[Node]]] = {}
    for group, data_types in TYPE_GROUPS.items():
        for data_type in data_types:
            for row, node in sample_nodes(data_type):
                rows.setdefault(row, {}).setdefault(group, []).append(node)
    cells = {}
    for row, groups in rows.items():
        refused = {group: [node for node in nodes if not backend.validate(node)] for group, nodes in groups.items()}
        native = " ".join(group for group, nodes in refused.items() if not nodes)
        host = " ".join(group for group, nodes in refused.items() if nodes and all(n.may_run_on_host for n in nodes))
        cells[row] = f"{native} ({host})".lstrip() if host else native or "none"
    return cells


def back_end_table() -> str:
    columns = [column(registry.open_backend(target)) for target in TARGETS]
    rows = [["Operator", *TARGETS], ["---"] * (1 + len(TARGETS))]
    rows += [[row, *(cells[row] for cells in columns)] for row in columns[0]]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def operator_lists() -> dict[str, str]:
    names = {"onnx": onnx.supported_operators(), "tflite": tflite.supported_operators()}
    return {part: textwrap.fill(", ".join(f"`{name}`" for name in names[part]) + ".", 120) for part in names}


def pattern(part: str) -> re.Pattern[str]:
    return re.compile(f"(?<=<!-- generated: {part} -->\n).*?(?=<!-- end -->)", re.DOTALL)


def main() -> None:
    page = PAGE.read_text()
    for part, text in {**operator_lists(), "back ends": back_end_table()}.items():
        page = pattern(part).sub(f"\n{text}\n\n", page, count=1)
    PAGE.write_text(page)


if __name__ == "__main__":
    main()
