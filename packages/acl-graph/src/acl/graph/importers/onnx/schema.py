"""The fields of onnx.proto that the importer reads, as protobuf message classes.

The onnx package has the same classes, but importing it takes several times as long as loading a small model.
"""

from __future__ import annotations

from typing import Any

from google.protobuf import descriptor_pb2, message_factory  # type: ignore[import-untyped,unused-ignore]

# Each field is "type name number", and * marks a repeated one. Enumerations are int32, and unread messages bytes.
_MESSAGES = {
    "Model": "string producer_name 2, string producer_version 3, string domain 4, int64 model_version 5, "
    "string doc_string 6, Graph graph 7, *OperatorSet opset_import 8, *Entry metadata_props 14, *Function functions 25",
    "Function": "string name 1, *string input 4, *string output 5, *Node node 7, *OperatorSet opset_import 9, "
    "string domain 10, *Attribute attribute_proto 11, string overload 13",
    "OperatorSet": "string domain 1, int64 version 2",
    "Graph": "*Node node 1, string name 2, *Tensor initializer 5, string doc_string 10, *ValueInfo input 11, "
    "*ValueInfo output 12, *SparseTensor sparse_initializer 15",
    "Node": "*string input 1, *string output 2, string name 3, string op_type 4, *Attribute attribute 5, "
    "string domain 7, string overload 8",
    "Attribute": "string name 1, float f 2, int64 i 3, bytes s 4, Tensor t 5, Graph g 6, *float floats 7, "
    "*int64 ints 8, *bytes strings 9, Type tp 14, int32 type 20, string ref_attr_name 21, "
    "SparseTensor sparse_tensor 22",
    "Tensor": "*int64 dims 1, int32 data_type 2, Segment segment 3, *float float_data 4, *int32 int32_data 5, "
    "*int64 int64_data 7, string name 8, bytes raw_data 9, *double double_data 10, *uint64 uint64_data 11, "
    "*Entry external_data 13, int32 data_location 14",
    "Segment": "int64 begin 1, int64 end 2",
    "Entry": "string key 1, string value 2",
    "SparseTensor": "Tensor values 1, Tensor indices 2, *int64 dims 3",
    "ValueInfo": "string name 1, Type type 2",
    "Type": "TensorType tensor_type 1, Wrapper sequence_type 4, bytes map_type 5, bytes opaque_type 7, "
    "bytes sparse_tensor_type 8, Wrapper optional_type 9",
    "Wrapper": "Type elem_type 1",
    "TensorType": "int32 elem_type 1, Shape shape 2",
    "Shape": "*Dimension dim 1",
    "Dimension": "int64 dim_value 1, string dim_param 2",
}
ATTRIBUTE_FORMS = {
    1: "FLOAT",
    2: "INT",
    3: "STRING",
    4: "TENSOR",
    5: "GRAPH",
    6: "FLOATS",
    7: "INTS",
    8: "STRINGS",
    11: "SPARSE_TENSOR",
    13: "TYPE_PROTO",
}


def _message_classes() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="acl/onnx.proto")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for written, name, number in map(str.split, fields.split(",")):
            kind = written.removeprefix("*")
            typed = (
                {"type": "TYPE_MESSAGE", "type_name": f".{kind}"}
                if kind in _MESSAGES
                else {"type": f"TYPE_{kind.upper()}"}
            )
            label = "LABEL_OPTIONAL" if kind == written else "LABEL_REPEATED"
            message.field.add(name=name, number=int(number), label=label, **typed)
    return message_factory.GetMessages([file])


MESSAGES = _message_classes()
