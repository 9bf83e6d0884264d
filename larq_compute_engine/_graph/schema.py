"""The parts of TFLite's schema that are needed to take a model apart and rebuild it."""

from larq_compute_engine._graph.tables import Field, Layout, Union

IDENTIFIER = b"TFL3"
VERSION = 3
SIGNATURE_KEY = "serving_default"
# A file's description, by `Graph.resets_state`. Every version of the converter writes the first.
DESCRIPTIONS = {True: "lce-engine", False: "lce-engine, state unspecified"}

SAME, VALID = 0, 1
NO_ACTIVATION, RELU, RELU_N1_TO_1, RELU6 = range(4)

LCE_OPS = (
    *("LceQuantize", "LceDequantize", "LceBconv2d", "LceBMaxPool2d"),
    *("LceQuantizeLevels", "LceLowBitConv2d"),  # Upstream lacks these.
)

# Both in the order of their codes.
_TYPES = """
    float32 float16 int32 uint8 int64 string bool int16 complex64 int8 float64 complex128 uint64
    resource variant uint32 uint16 int4 bfloat16 int2 uint4 float8_e4m3fn float8_e5m2
"""
_BUILTIN_OPS = """
    ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE
    EMBEDDING_LOOKUP FLOOR FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D
    LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1
    RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS SKIP_GRAM
    CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER BATCH_TO_SPACE_ND
    SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE
    BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM
    CAST PRELU MAXIMUM ARG_MAX MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE
    SIN TRANSPOSE_CONV SPARSE_TO_DENSE TILE EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW
    ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK
    REDUCE_MIN FLOOR_DIV REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR
    LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND COS
    WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE
    NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM
    BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG
    REAL COMPLEX_ABS HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL
    CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS RANDOM_STANDARD_NORMAL
    BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE RELU_0_TO_1 UNSORTED_SEGMENT_PROD
    UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR
    RIGHT_SHIFT STABLEHLO_LOGISTIC STABLEHLO_ADD STABLEHLO_DIVIDE STABLEHLO_MULTIPLY
    STABLEHLO_MAXIMUM STABLEHLO_RESHAPE STABLEHLO_CLAMP STABLEHLO_CONCATENATE
    STABLEHLO_BROADCAST_IN_DIM STABLEHLO_CONVOLUTION STABLEHLO_SLICE STABLEHLO_CUSTOM_CALL
    STABLEHLO_REDUCE STABLEHLO_ABS STABLEHLO_AND STABLEHLO_COSINE STABLEHLO_EXPONENTIAL
    STABLEHLO_FLOOR STABLEHLO_LOG STABLEHLO_MINIMUM STABLEHLO_NEGATE STABLEHLO_OR STABLEHLO_POWER
    STABLEHLO_REMAINDER STABLEHLO_RSQRT STABLEHLO_SELECT STABLEHLO_SUBTRACT STABLEHLO_TANH
    STABLEHLO_SCATTER STABLEHLO_COMPARE STABLEHLO_CONVERT STABLEHLO_DYNAMIC_SLICE
    STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_PAD STABLEHLO_IOTA STABLEHLO_DOT_GENERAL
    STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT STABLEHLO_WHILE STABLEHLO_GATHER STABLEHLO_TRANSPOSE
    DILATE STABLEHLO_RNG_BIT_GENERATOR REDUCE_WINDOW STABLEHLO_COMPOSITE STABLEHLO_SHIFT_LEFT
    STABLEHLO_CBRT STABLEHLO_CASE
"""
TYPES = _TYPES.split()
BUILTIN_OPS = _BUILTIN_OPS.split()
NUMPY_TYPES = frozenset(TYPES[: TYPES.index("int4")]) - {"string", "resource", "variant"}


def _fields(*fields: Field) -> Layout:
    return dict(enumerate(fields))


_ACTIVATION = Field("fused_activation_function", "int8")
_WINDOW = (
    Field("padding", "int8"),
    Field("stride_width", "int32"),
    Field("stride_height", "int32"),
)
_DILATION = (
    Field("dilation_width_factor", "int32", 1),
    Field("dilation_height_factor", "int32", 1),
)
_POOL = _fields(
    *_WINDOW, Field("filter_width", "int32"), Field("filter_height", "int32"), _ACTIVATION
)
_POWER_OF_TWO = Field("pot_scale_int16", "bool", True)

# Each op's member of the options union: those that the converter reads, and those that hold more
# than scalars and so cannot be copied blindly.
OPTIONS: dict[str, tuple[int, Layout]] = {
    "CONV_2D": (1, _fields(*_WINDOW, _ACTIVATION, *_DILATION, Field("bias_type", "int8"))),
    "DEPTHWISE_CONV_2D": (
        2,
        _fields(*_WINDOW, Field("depth_multiplier", "int32"), _ACTIVATION, *_DILATION),
    ),
    "AVERAGE_POOL_2D": (5, _POOL),
    "MAX_POOL_2D": (5, _POOL),
    "FULLY_CONNECTED": (
        8,
        _fields(
            _ACTIVATION,
            Field("weights_format", "int8"),
            Field("keep_num_dims", "bool"),
            Field("asymmetric_quantize_inputs", "bool"),
            Field("bias_type", "int8"),
            Field("quant_spec", ["uint8"]),
        ),
    ),
    "CONCATENATION": (10, _fields(Field("axis", "int32"), _ACTIVATION)),
    "ADD": (11, _fields(_ACTIVATION, _POWER_OF_TWO)),
    "RESHAPE": (17, _fields(Field("new_shape", ["<i4"]))),
    "MUL": (21, _fields(_ACTIVATION)),
    "SUB": (28, _fields(_ACTIVATION, _POWER_OF_TWO)),
    "DIV": (29, _fields(_ACTIVATION)),
    "SQUEEZE": (30, _fields(Field("squeeze_dims", ["<i4"]))),
    "TRANSPOSE_CONV": (49, _fields(*_WINDOW, _ACTIVATION, Field("bias_type", "int8"))),
    "LEAKY_RELU": (75, _fields(Field("alpha", "float32"))),
    "DEPTH_TO_SPACE": (94, _fields(Field("block_size", "int32"))),
    "BATCH_MATMUL": (
        101,
        _fields(*(Field(key, "bool") for key in ("adj_x", "adj_y", "asymmetric_quantize_inputs"))),
    ),
    "VAR_HANDLE": (111, _fields(Field("container", "text"), Field("shared_name", "text"))),
    "BUCKETIZE": (115, _fields(Field("boundaries", ["<f4"]))),
}

BLOCKWISE = 2
"""Its member of the union of a quantization's details."""
_BLOCKS = _fields(
    Field("scales", "int32"),
    Field("zero_points", "int32"),
    Field("block_size", "int32"),
    Field("block_shape", ["<i4"]),
)
_INDICES = {
    member: _fields(Field("values", [kind])) for member, kind in enumerate(("<i4", "<u2", "u1"), 1)
}
_SPARSE_AXIS = _fields(
    Field("format", "int8"),
    Field("dense_size", "int32"),
    Field("segments_type", "uint8"),
    Field("segments", Union(_INDICES)),
    Field("indices_type", "uint8"),
    Field("indices", Union(_INDICES)),
)
_SPARSITY = _fields(
    Field("order", ["<i4"]), Field("block_map", ["<i4"]), Field("axes", [_SPARSE_AXIS])
)
_QUANTIZATION = {
    2: Field("scales", ["<f4"]),
    3: Field("zero_points", ["<i8"]),
    4: Field("details_type", "uint8"),
    5: Field("details", Union({BLOCKWISE: _BLOCKS})),
    6: Field("axis", "int32"),
}
_TENSOR = _fields(
    Field("shape", ["<i4"]),
    Field("type", "int8"),
    Field("buffer", "uint32"),
    Field("name", "text"),
    Field("quantization", _QUANTIZATION),
    Field("is_variable", "bool"),
    Field("sparsity", _SPARSITY),
    Field("signature", ["<i4"]),
    Field("has_rank", "bool"),
)
_OPERATOR = {
    0: Field("code", "uint32"),
    1: Field("inputs", ["<i4"]),
    2: Field("outputs", ["<i4"]),
    3: Field("options_type", "uint8"),
    4: Field("options", "union"),
    5: Field("custom_options", ["uint8"]),
    8: Field("intermediates", ["<i4"]),
    9: Field("custom_options_offset", "uint64"),
    10: Field("custom_options_size", "uint64"),
    12: Field("stablehlo_options", "union"),
}
_SUBGRAPH = _fields(
    Field("tensors", [_TENSOR]),
    Field("inputs", ["<i4"]),
    Field("outputs", ["<i4"]),
    Field("operators", [_OPERATOR]),
)
_CODE = _fields(
    Field("short_builtin", "int8"),
    Field("custom", "text"),
    Field("version", "int32", 1),
    Field("builtin", "int32"),
)
_BUFFER = _fields(Field("data", ["uint8"]), Field("offset", "uint64"), Field("size", "uint64"))
_KEY = _fields(Field("name", "text"), Field("tensor", "uint32"))
_SIGNATURE = {
    0: Field("inputs", [_KEY]),
    1: Field("outputs", [_KEY]),
    2: Field("key", "text"),
    4: Field("subgraph", "uint32"),
}
MODEL = {
    0: Field("version", "uint32"),
    1: Field("codes", [_CODE]),
    2: Field("subgraphs", [_SUBGRAPH]),
    3: Field("description", "text"),
    4: Field("buffers", [_BUFFER]),
    7: Field("signatures", [_SIGNATURE]),
}
