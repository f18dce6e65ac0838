"""The parts of schema.fbs and metadata_schema.fbs that acl reads.

The `tflite` package has them too, but it lags the schema, and takes longer to import than a small model to load.
"""

_FUSED = "FusedActivationFunction:int8"
_WINDOW = "Padding:int8 StrideW:int32 StrideH:int32"
_DILATION = "DilationWFactor:int32=1 DilationHFactor:int32=1"
_DILATION_3D = f"DilationDFactor:int32=1 {_DILATION}"
_CLIPS = "CellClip:float32 ProjClip:float32"
_MASKS = "BeginMask:int32 EndMask:int32 EllipsisMask:int32 NewAxisMask:int32 ShrinkAxisMask:int32"

# A table's fields are in the order of their numbers, as `name:type=default`. `_` is one that is not read.
# Options also have their number in the union `BuiltinOptions`.
OPTIONS = {
    "Conv2D": (1, f"{_WINDOW} {_FUSED} {_DILATION}"),
    "DepthwiseConv2D": (2, f"{_WINDOW} _ {_FUSED} {_DILATION}"),
    "Pool2D": (5, f"{_WINDOW} FilterWidth:int32 FilterHeight:int32 {_FUSED}"),
    "SVDF": (6, f"Rank:int32 {_FUSED}"),
    "RNN": (7, _FUSED),
    "FullyConnected": (8, f"{_FUSED} WeightsFormat:int8 KeepNumDims:bool _ _ QuantSpec:[uint8]"),
    "Softmax": (9, "Beta:float32"),
    "Concatenation": (10, f"Axis:int32 {_FUSED}"),
    "Add": (11, _FUSED),
    "L2Norm": (12, _FUSED),
    "LocalResponseNormalization": (13, "Radius:int32 Bias:float32 Alpha:float32 Beta:float32"),
    "LSTM": (14, f"{_FUSED} {_CLIPS} KernelType:int8"),
    "ResizeBilinear": (15, "_ _ AlignCorners:bool HalfPixelCenters:bool"),
    "Reshape": (17, "NewShape:[int32]"),
    "SpaceToDepth": (19, "BlockSize:int32"),
    "Mul": (21, _FUSED),
    "Gather": (23, "Axis:int32 BatchDims:int32"),
    "Reducer": (27, "KeepDims:bool"),
    "Sub": (28, _FUSED),
    "Div": (29, _FUSED),
    "Squeeze": (30, "SqueezeDims:[int32]"),
    "SequenceRNN": (31, f"TimeMajor:bool {_FUSED}"),
    "StridedSlice": (32, f"{_MASKS} Offset:bool"),
    "TransposeConv": (49, f"{_WINDOW} {_FUSED}"),
    "FakeQuant": (58, "Min:float32 Max:float32 NumBits:int32 NarrowRange:bool"),
    "Pack": (59, "_ Axis:int32"),
    "OneHot": (61, "Axis:int32"),
    "Unpack": (64, "_ Axis:int32"),
    "BidirectionalSequenceLSTM": (69, f"{_FUSED} {_CLIPS} MergeOutputs:bool TimeMajor:bool=1"),
    "BidirectionalSequenceRNN": (70, f"TimeMajor:bool {_FUSED} MergeOutputs:bool"),
    "UnidirectionalSequenceLSTM": (71, f"{_FUSED} {_CLIPS} TimeMajor:bool"),
    "ResizeNearestNeighbor": (74, "AlignCorners:bool HalfPixelCenters:bool"),
    "LeakyRelu": (75, "Alpha:float32"),
    "MirrorPad": (77, "Mode:int8"),
    "ReverseSequence": (87, "SeqDim:int32 BatchDim:int32"),
    "If": (92, "ThenSubgraphIndex:int32 ElseSubgraphIndex:int32"),
    "While": (93, "CondSubgraphIndex:int32 BodySubgraphIndex:int32"),
    "DepthToSpace": (94, "BlockSize:int32"),
    "BatchMatMul": (101, "AdjX:bool AdjY:bool"),
    "Cumsum": (102, "Exclusive:bool Reverse:bool"),
    "CallOnce": (103, "InitSubgraphIndex:int32"),
    "Conv3D": (106, f"Padding:int8 StrideD:int32 StrideW:int32 StrideH:int32 {_FUSED} {_DILATION_3D}"),
    "VarHandle": (111, "Container:text SharedName:text"),
    "Random": (114, "Seed:int64 Seed2:int64"),
    "Bucketize": (115, "Boundaries:[float32]"),
    "Gelu": (116, "Approximate:bool"),
}
OPTIONS_2 = {"StableHLOComposite": (21, "_ DecompositionSubgraphIndex:int32")}  # of the union `BuiltinOptions2`
INDEX_VECTORS = {1: "Int32Vector", 2: "Uint16Vector", 3: "Uint8Vector"}
TABLES = {
    "Model": """Version:uint32 OperatorCodes:[OperatorCode] Subgraphs:[SubGraph] _ Buffers:[Buffer] _
        Metadata:[Metadata] SignatureDefs:[SignatureDef] _ ExternalBuffers:[ExternalBuffer]""",
    "SignatureDef": "Inputs:[TensorMap] Outputs:[TensorMap] SignatureKey:text _ SubgraphIndex:uint32",
    "TensorMap": "Name:text TensorIndex:uint32",
    "OperatorCode": "DeprecatedBuiltinCode:int8 CustomCode:text _ BuiltinCode:int32",
    "SubGraph": "Tensors:[Tensor] Inputs:[int32] Outputs:[int32] Operators:[Operator] Name:text",
    "Buffer": "Data:[uint8] Offset:uint64 Size:uint64",
    "Metadata": "Name:text Buffer:uint32",
    "Operator": """OpcodeIndex:uint32 Inputs:[int32] Outputs:[int32] BuiltinOptionsType:uint8 BuiltinOptions:union
        CustomOptions:[uint8] _ _ Intermediates:[int32] LargeCustomOptionsOffset:uint64
        LargeCustomOptionsSize:uint64 BuiltinOptions2Type:uint8 BuiltinOptions2:union""",
    "Tensor": """Shape:[int32] Type:int8 Buffer:uint32 Name:text Quantization:QuantizationParameters IsVariable:bool
        Sparsity:SparsityParameters ShapeSignature:[int32]""",
    "QuantizationParameters": """_ _ Scale:[float32] ZeroPoint:[int64] DetailsType:uint8 Details:union
        QuantizedDimension:int32""",
    "BlockwiseQuantization": "Scales:int32 ZeroPoints:int32 BlockSize:int32 BlockShape:[int32]",
    "SparsityParameters": "TraversalOrder:[int32] BlockMap:[int32] DimMetadata:[DimensionMetadata]",
    "DimensionMetadata": """Format:int8 DenseSize:int32 ArraySegmentsType:uint8 ArraySegments:union
        ArrayIndicesType:uint8 ArrayIndices:union""",
    "Int32Vector": "Values:[int32]",
    "Uint16Vector": "Values:[uint16]",
    "Uint8Vector": "Values:[uint8]",
    "ModelMetadata": "Name:text Description:text Version:text Subgraphs:[SubGraphMetadata] Author:text License:text",
    "SubGraphMetadata": "_ _ Inputs:[TensorMetadata] Outputs:[TensorMetadata]",
    "TensorMetadata": "_ _ _ _ ProcessUnits:[ProcessUnit] _ AssociatedFiles:[AssociatedFile]",
    "ProcessUnit": "OptionsType:uint8 Options:union",
    "Normalization": "Mean:[float32] Std:[float32]",
    "AssociatedFile": "Name:text _ Type:uint8",
} | {name: fields for name, (_, fields) in (OPTIONS | OPTIONS_2).items()}

# Enumerations, in the order of their numbers.
SAME, VALID = range(2)
REFLECT, SYMMETRIC = range(2)
DENSE, SPARSE_CSR = range(2)
BLOCKWISE = 2  # among the details of a quantization
NONE, RELU, RELU_N1_TO_1, RELU6, TANH, SIGN_BIT = range(6)
TENSOR_TYPES = """
    FLOAT32 FLOAT16 INT32 UINT8 INT64 STRING BOOL INT16 COMPLEX64 INT8 FLOAT64 COMPLEX128 UINT64 RESOURCE VARIANT UINT32
    UINT16 INT4 BFLOAT16 INT2 UINT4 FLOAT8_E4M3FN FLOAT8_E5M2
"""
OPERATORS = """
    ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP FLOOR
    FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION
    LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH
    CONCAT_EMBEDDINGS SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER
    BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE
    BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM
    ARG_MAX MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE TILE
    EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR
    ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE
    RESIZE_NEAREST_NEIGHBOR LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND
    COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE
    NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM BATCH_MATMUL
    PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG REAL COMPLEX_ABS HASHTABLE
    HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE
    BROADCAST_ARGS RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE RELU_0_TO_1
    UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR
    RIGHT_SHIFT STABLEHLO_LOGISTIC STABLEHLO_ADD STABLEHLO_DIVIDE STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_RESHAPE
    STABLEHLO_CLAMP STABLEHLO_CONCATENATE STABLEHLO_BROADCAST_IN_DIM STABLEHLO_CONVOLUTION STABLEHLO_SLICE
    STABLEHLO_CUSTOM_CALL STABLEHLO_REDUCE STABLEHLO_ABS STABLEHLO_AND STABLEHLO_COSINE STABLEHLO_EXPONENTIAL
    STABLEHLO_FLOOR STABLEHLO_LOG STABLEHLO_MINIMUM STABLEHLO_NEGATE STABLEHLO_OR STABLEHLO_POWER STABLEHLO_REMAINDER
    STABLEHLO_RSQRT STABLEHLO_SELECT STABLEHLO_SUBTRACT STABLEHLO_TANH STABLEHLO_SCATTER STABLEHLO_COMPARE
    STABLEHLO_CONVERT STABLEHLO_DYNAMIC_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_PAD STABLEHLO_IOTA
    STABLEHLO_DOT_GENERAL STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT STABLEHLO_WHILE STABLEHLO_GATHER STABLEHLO_TRANSPOSE
    DILATE STABLEHLO_RNG_BIT_GENERATOR REDUCE_WINDOW STABLEHLO_COMPOSITE STABLEHLO_SHIFT_LEFT STABLEHLO_CBRT
    STABLEHLO_CASE
"""
