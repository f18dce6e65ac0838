"""What a TFLite file states of its tensors and signatures, by the file's own indices and in LiteRT's terms."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from acl.core import limits
from acl.core.types import Shape

from ...importers.tflite import fields, schema
from ...importers.tflite.fields import View

_TYPE_NAMES = dict(enumerate(schema.TENSOR_TYPES.split()))
_OTHER_TYPES = {"STRING": np.bytes_, "INT4": np.int8, "INT2": np.int8, "UINT4": np.uint8, "BOOL": np.bool_}


class Signature(NamedTuple):
    subgraph: int
    inputs: dict[str, int]  # the tensors' indices, by their names in the signature
    outputs: dict[str, int]


class FileTables:
    """Loading has checked what a run needs, but not the subgraphs that nothing calls."""

    def __init__(self, source: bytes) -> None:
        self._model = fields.root("Model", source)
        self.subgraph_count = self._model.length("Subgraphs")
        listed = self._model.items("SignatureDefs", limits.MAX_NODES)
        self.signatures = dict(sorted((_text(each["SignatureKey"]), _signature(each)) for each in listed))

    def subgraph(self, index: int) -> View:
        if not 0 <= index < self.subgraph_count:
            raise ValueError(f"there is no subgraph {index}; the model has {self.subgraph_count}")
        return self._model.item("Subgraphs", index)


def tensor_details(subgraph: View, index: int, present_shape: Shape | None = None) -> dict[str, Any]:
    table = subgraph.item("Tensors", index)
    shape, signature = table["Shape"] if present_shape is None else np.array(present_shape), table["ShapeSignature"]
    parameters = table.table("Quantization") or View("QuantizationParameters")
    scales = parameters["Scale"].astype(np.float32)
    zero_points = np.resize(parameters["ZeroPoint"], scales.size).astype(np.int32)
    blocks = parameters["DetailsType"] == schema.BLOCKWISE and parameters.table("Details", "BlockwiseQuantization")
    type_name = _TYPE_NAMES.get(table["Type"], "")
    return {
        "name": _text(table["Name"]),
        "index": index,
        "shape": shape.astype(np.int32),
        "shape_signature": (signature if signature.size else shape).astype(np.int32),
        "dtype": _OTHER_TYPES.get(type_name) or getattr(np, type_name.lower(), np.object_),
        "quantization": (float(scales[0]), int(zero_points[0])) if scales.size == 1 else (0.0, 0),
        "quantization_parameters": {
            "scales": scales,
            "zero_points": zero_points,
            "quantized_dimension": parameters["QuantizedDimension"] if scales.size or blocks else 0,
            "block_size": blocks["BlockSize"] if blocks else 0,
        },
        "sparsity_parameters": _sparsity(table.table("Sparsity")),
    }


def _sparsity(table: View | None) -> dict[str, Any]:
    if table is None:
        return {}
    return {
        "traversal_order": table["TraversalOrder"].copy(),
        "block_map": table["BlockMap"].copy(),
        "dim_metadata": list(map(_sparse_level, table.items("DimMetadata", 2 * limits.MAX_RANK))),
    }


def _sparse_level(table: View) -> dict[str, Any]:
    if table["Format"] == schema.DENSE:
        return {"format": schema.DENSE, "dense_size": table["DenseSize"]}
    level: dict[str, Any] = {"format": schema.SPARSE_CSR}
    for key, name in (("array_segments", "ArraySegments"), ("array_indices", "ArrayIndices")):
        vector = table.table(name, schema.INDEX_VECTORS[table[f"{name}Type"]])
        level[key] = vector["Values"].astype(np.int32) if vector else None
    return level


def _signature(table: View) -> Signature:
    inputs, outputs = (
        dict(sorted((_text(port["Name"]), port["TensorIndex"]) for port in table.items(side, limits.MAX_NODES)))
        for side in ("Inputs", "Outputs")
    )
    return Signature(table["SubgraphIndex"], inputs, outputs)


def _text(text: bytes) -> str:
    return text.decode(errors="replace")
