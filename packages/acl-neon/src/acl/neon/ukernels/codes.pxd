# What the element-wise kernels compute, by the names of core's ActivationFunction and BinaryKind.

cpdef enum Function:
    CLAMP  # any function that only clamps
    LEAKY_RELU
    LOGISTIC
    TANH
    ABS
    SQUARE
    SQRT
    LINEAR
    HARD_SWISH
    SWISH
    GELU
    GELU_TANH
    HARD_SIGMOID
    EXP
    RSQRT
    ERF
    SIGN
    ROUND
    SOFTSIGN
    SOFT_RELU  # from here on, `apply_to_one` has them
    ELU
    LOG
    FLOOR
    CEIL
    SIN
    COS
    ATAN
    SINH
    TAN
    ASIN
    ACOS
    COSH
    ASINH
    ACOSH
    ATANH
    LOG1P
    EXPM1
    THRESHOLDED_RELU

cpdef enum Arithmetic:
    ADD
    SUB
    MUL
    DIV
    FLOOR_DIV
    MIN
    MAX
    POW
    SQUARED_DIFFERENCE
    PRELU
    MOD
    FMOD
    ATAN2
