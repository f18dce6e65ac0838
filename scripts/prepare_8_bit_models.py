"""Quantize F32 models with ONNX Runtime's tool, as users do: prepare_8_bit_models.py FOLDER CLASSIFIERS NAME...

NAME_qdq.onnx is made of NAME.onnx, with int8 weights by channel and uint8 activations. NAME_q4.onnx has 4-bit
weights in blocks of 32.
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quant_pre_process, quantize_static
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer


class Samples(CalibrationDataReader):
    """Seeded noise or tokens. Ranges do not affect a model's speed."""

    def __init__(self, model: onnx.ModelProto) -> None:
        random, first = np.random.default_rng(0), model.graph.input[0]
        if first.name == "input_ids":
            texts = random.integers(1996, 12000, (8, 1, 128))
            feeds = [{"input_ids": x, "attention_mask": np.ones_like(x), "token_type_ids": 0 * x} for x in texts]
        else:
            shape = [size.dim_value for size in first.type.tensor_type.shape.dim]
            feeds = [{first.name: random.uniform(-2, 2, shape).astype(np.float32)} for _ in range(8)]
        self.feeds = iter(feeds)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.feeds, None)


def quantize(source: Path, target: Path) -> None:
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        prepared, result = Path(folder, "prepared.onnx"), Path(folder, "result.onnx")
        model = onnx.load(source)
        if model.opset_import[0].version < 13:  # which scales by channel need
            model = onnx.version_converter.convert_version(model, 13)
        onnx.save(model, prepared)
        quant_pre_process(prepared, prepared, skip_symbolic_shape=True)
        quantize_static(prepared, result, Samples(model), per_channel=True, activation_type=QuantType.QUInt8)
        result.replace(target)


def pack_in_4_bits(source: Path, target: Path) -> None:
    quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32, is_symmetric=True)
    quantizer.process()
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        onnx.save(quantizer.model.model, Path(folder, "result.onnx"))
        Path(folder, "result.onnx").replace(target)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    folder, classifiers, *names = map(Path, sys.argv[1:])
    for name in names:
        stem, _, kind = name.name.rpartition("_")
        source = next(filter(Path.exists, (folder / f"{stem}.onnx", classifiers / f"{stem}.onnx")))
        {"qdq": quantize, "q4": pack_in_4_bits}[kind](source, folder / f"{name}.onnx")
