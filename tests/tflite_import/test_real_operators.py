"""Every operator of the published 8-bit models, fed the inputs that LiteRT's reference kernels gave it."""

import numpy as np
import pytest
from PIL import Image

from acl.core import CompileOptions, DataType, ProgramBuilder, TensorInfo
from acl.core.reference import ReferenceBackend
from acl.graph.importers.tflite import import_tflite
from acl.neon.backend import NeonBackend

from .flatbuffer import assert_agree, interpret, parse, serialize

SMALL = ["vww_96_int8", "kws_dscnn_int8", "person_detect_int8", "micro_speech_int8", "mobilenet_v1_025_128_u8"]
LARGE = ["mobilenet_v2_224_u8", "mobilenet_v2_224_int8", "deeplabv3_dm05_u8"]


def photo_for(spec, photos_dir):
    height, width, channels = spec.shape[1:] if len(spec.shape) == 4 else (1, spec.shape[1], 1)
    photo = Image.open(photos_dir / "chelsea.png").convert("RGB" if channels == 3 else "L").resize((width, height))
    return (np.asarray(photo, np.int32) + np.iinfo(spec.dtype).min).astype(spec.dtype).reshape(1, *spec.shape[1:])


@pytest.mark.parametrize("name", [*SMALL, *(pytest.param(name, marks=pytest.mark.slow) for name in LARGE)])
def test_each_operator_is_within_one_lsb(name, models_dir, photos_dir):
    source = (models_dir / f"{name}.tflite").read_bytes()
    graph, tree = import_tflite(source), parse(source)
    for tensor in tree.subgraphs[0].tensors:
        if tensor.quantization and tensor.shape is not None and len(tensor.shape) == 1:
            tensor.quantization.quantizedDimension = 0  # LiteRT refuses person_detect's 3
    peer = interpret(serialize(tree), [photo_for(graph.inputs[0], photos_dir)], experimental_preserve_all_tensors=True)
    spec = graph.inputs[0]
    infos = {spec.name: TensorInfo((1, *spec.shape[1:]), DataType.of(spec.dtype, True), quantization=spec.quantization)}

    for operation, table in zip(graph.operations, tree.subgraphs[0].operators, strict=True):
        builder = ProgramBuilder()
        inputs = [
            builder.input(each, infos[each]) if each in infos else graph.constants[each] for each in operation.inputs
        ]
        feeds = [peer.get_tensor(index) for each, index in zip(operation.inputs, table.inputs) if each in infos]
        program = builder.finish(operation.lower(builder, inputs))
        infos.update(zip(operation.outputs, (value.info for value in program.outputs)))
        results = ReferenceBackend().compile(program, CompileOptions()).run(feeds)
        assert_agree(results, [peer.get_tensor(index) for index in table.outputs])
        compiled = NeonBackend().compile(program, CompileOptions(threads=1))
        np.testing.assert_array_equal(compiled.run(feeds), results, operation.name)
        compiled.close()
