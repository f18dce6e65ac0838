"""Element-wise kernels with exact results: selection, comparison, integer arithmetic and casts.

Each takes the target and then its sources, which may broadcast through strides of zero.
"""

cimport cython
from libc.math cimport fabsf
from libc.stdint cimport INT32_MIN, INT64_MIN, int8_t, int16_t, int32_t, int64_t, uint8_t, uint64_t

from acl.neon.kernels.walk cimport MOST_OPERANDS, Route, Run, Walk, data_at
from acl.neon.runtime.kernel cimport Task
from acl.neon.ukernels.table cimport BOOLEAN, CENTRED, FLOAT16, FLOAT32, INT8, INT32, INT64, Element, index, size_of

cdef enum:
    CHUNK = 512  # elements

cpdef enum Operation:  # named as in core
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
    BIT_AND
    BIT_OR
    BIT_XOR
    SHIFT_LEFT
    SHIFT_RIGHT

ctypedef fused item:
    uint8_t
    int16_t
    int32_t
    int64_t

ctypedef fused integer:
    uint8_t
    int8_t
    int16_t
    int32_t
    int64_t

ctypedef fused number:
    uint8_t
    int8_t
    int16_t
    int32_t
    int64_t
    float

cdef struct Repeats:  # in the scratch, for each source that broadcasts along the runs
    int64_t copies[MOST_OPERANDS][CHUNK]
    const char* originals[MOST_OPERANDS]


cdef inline void fill(item* target, const char* source, index count) noexcept nogil:
    cdef item value = (<const item*>source)[0]
    cdef index i
    for i in range(count):
        target[i] = value


cdef void repeat(void* target, const char* source, index itemsize, index count) noexcept nogil:
    if itemsize == 4:
        fill(<int32_t*>target, source, count)
    elif itemsize == 8:
        fill(<int64_t*>target, source, count)
    elif itemsize == 2:
        fill(<int16_t*>target, source, count)
    else:
        fill(<uint8_t*>target, source, count)


@cython.internal
cdef class Map(Walk):
    """Spells out an element that repeats, so that each operation needs only its loop over consecutive elements."""

    cdef double cycles

    cdef bint fits(self, const Route* route, Task* task) noexcept nogil:
        cdef index operand, step
        task.cycles, task.scratch_bytes = self.cycles, sizeof(Repeats)
        for operand in range(self.operand_count):
            step = route.strides[0][operand]
            if route.places > 1 and step != route.operands[operand].itemsize and (step or operand == 0):
                return False
        return True

    cdef void compute(self, char** data, index count) noexcept nogil:
        pass  # abstract

    cdef void apply(self, const Run* run) noexcept nogil:
        cdef Repeats* repeats = <Repeats*>run.worker.scratch
        cdef char* data[MOST_OPERANDS]
        cdef index operand, done = 0
        if run.route.places == 1:
            self.compute(<char**>run.data, 1)
            return
        for operand in range(1, self.operand_count):
            if run.steps[operand] == 0 and (run.starts_tile or repeats.originals[operand] != run.data[operand]):
                repeats.originals[operand] = run.data[operand]
                repeat(repeats.copies[operand], run.data[operand], run.route.operands[operand].itemsize,
                       min(<index>CHUNK, run.route.sizes[0]))
        while done < run.count:
            for operand in range(self.operand_count):
                data[operand] = data_at(run, operand, done) if run.steps[operand] else <char*>repeats.copies[operand]
            self.compute(data, min(<index>CHUNK, run.count - done))
            done += CHUNK


cdef inline void choose(item* target, char** data, index count) noexcept nogil:
    cdef const uint8_t* condition = <const uint8_t*>data[1]
    cdef const item* chosen = <const item*>data[2]
    cdef const item* otherwise = <const item*>data[3]
    cdef item first, second
    cdef index i
    for i in range(count):
        first, second = chosen[i], otherwise[i]  # both are loaded, or the loop would branch
        target[i] = first if condition[i] else second


@cython.final
cdef class Where(Map):
    def __init__(self, target, condition, chosen, otherwise):
        self.take((target, condition, chosen, otherwise), (0, 0, 0, 0))
        if condition.element != BOOLEAN or not target.element == chosen.element == otherwise.element:
            raise TypeError("the kernel does not take these element types")
        self.cycles = 0.5

    cdef void compute(self, char** data, index count) noexcept nogil:
        cdef index itemsize = size_of(self.views[0].element)
        if itemsize == 4:
            choose(<int32_t*>data[0], data, count)
        elif itemsize == 8:
            choose(<int64_t*>data[0], data, count)
        elif itemsize == 2:
            choose(<int16_t*>data[0], data, count)
        else:
            choose(<uint8_t*>data[0], data, count)


cdef inline void compare(const number* left, char** data, index count, bint equal) noexcept nogil:
    cdef uint8_t* target = <uint8_t*>data[0]
    cdef const number* right = <const number*>data[2]
    cdef index i
    if equal:
        for i in range(count):
            target[i] = left[i] == right[i]
    else:
        for i in range(count):
            target[i] = left[i] < right[i]


@cython.final
cdef class Compare(Map):
    """Whether the left is equal to the right, or else whether it is less."""

    cdef bint equal

    def __init__(self, target, left, right, bint equal):
        self.take((target, left, right), (0, 0, 0))
        if target.element != BOOLEAN or not left.element == right.element != FLOAT16:
            raise TypeError("the kernel does not take these element types")
        self.equal, self.cycles = equal, 0.5

    cdef void compute(self, char** data, index count) noexcept nogil:
        cdef Element element = self.views[1].element
        if element == FLOAT32:
            compare(<const float*>data[1], data, count, self.equal)
        elif element == INT64:
            compare(<const int64_t*>data[1], data, count, self.equal)
        elif element == INT32:
            compare(<const int32_t*>data[1], data, count, self.equal)
        elif element == CENTRED:
            compare(<const int16_t*>data[1], data, count, self.equal)
        elif element == INT8:
            compare(<const int8_t*>data[1], data, count, self.equal)
        else:
            compare(<const uint8_t*>data[1], data, count, self.equal)


cdef inline int64_t quotient(int64_t left, int64_t right, bint floors) noexcept nogil:
    if right == 0 or right == -1:  # the processor would trap on zero, and on the lowest number over -1
        return <int64_t>(<uint64_t>left * <uint64_t>right)
    return left // right - (floors and left % right != 0 and (left < 0) != (right < 0))


cdef uint64_t power(int64_t base, int64_t exponent) noexcept nogil:
    cdef uint64_t result = 1, factor = base
    if exponent < 0:
        if base != 1 and base != -1:
            return 0
        exponent &= 1
    while exponent:
        if exponent & 1:
            result *= factor
        factor, exponent = factor * factor, exponent >> 1
    return result


cdef inline uint64_t seldom_used(Operation operation, int64_t left, int64_t right) noexcept nogil:
    if operation == POW:
        return power(left, right)
    if operation == SQUARED_DIFFERENCE:
        return (<uint64_t>left - <uint64_t>right) * (<uint64_t>left - <uint64_t>right)
    if operation == PRELU:
        return <uint64_t>left * <uint64_t>(1 if left > 0 else right)
    if operation == SHIFT_LEFT:
        return <uint64_t>left << right if 0 <= right < 64 else 0
    if operation == SHIFT_RIGHT:
        return left >> (right if 0 <= right < 64 else 63)
    if operation == MOD or operation == FMOD:
        return <uint64_t>left - <uint64_t>quotient(left, right, operation == MOD) * <uint64_t>right if right else 0
    return quotient(left, right, operation == FLOOR_DIV)


cdef inline void calculate(integer* target, char** data, index count, Operation operation) noexcept nogil:
    cdef const integer* left = <const integer*>data[1]
    cdef const integer* right = <const integer*>data[2]
    cdef index i
    if operation == ADD:
        for i in range(count):
            target[i] = <integer>(<uint64_t>left[i] + <uint64_t>right[i])
    elif operation == SUB:
        for i in range(count):
            target[i] = <integer>(<uint64_t>left[i] - <uint64_t>right[i])
    elif operation == MUL:
        for i in range(count):
            target[i] = <integer>(<uint64_t>left[i] * <uint64_t>right[i])
    elif operation == MIN:
        for i in range(count):
            target[i] = min(left[i], right[i])
    elif operation == MAX:
        for i in range(count):
            target[i] = max(left[i], right[i])
    elif operation == BIT_AND:
        for i in range(count):
            target[i] = left[i] & right[i]
    elif operation == BIT_OR:
        for i in range(count):
            target[i] = left[i] | right[i]
    elif operation == BIT_XOR:
        for i in range(count):
            target[i] = left[i] ^ right[i]
    else:
        for i in range(count):
            target[i] = <integer>seldom_used(operation, left[i], right[i])


@cython.final
cdef class Calculate(Map):
    """On plain integers, which wrap around. A division by zero gives zero."""

    cdef Operation operation

    def __init__(self, target, left, right, Operation operation):
        self.take((target, left, right), (0, 0, 0))
        if not target.element == left.element == right.element or target.element in (FLOAT32, FLOAT16):
            raise TypeError("the kernel does not take these element types")
        self.operation, self.cycles = operation, 10 if operation in (DIV, FLOOR_DIV, POW, MOD, FMOD) else 0.5

    cdef void compute(self, char** data, index count) noexcept nogil:
        cdef Element element = self.views[0].element
        if element == INT64:
            calculate(<int64_t*>data[0], data, count, self.operation)
        elif element == INT32:
            calculate(<int32_t*>data[0], data, count, self.operation)
        elif element == CENTRED:
            calculate(<int16_t*>data[0], data, count, self.operation)
        elif element == INT8:
            calculate(<int8_t*>data[0], data, count, self.operation)
        else:
            calculate(<uint8_t*>data[0], data, count, self.operation)


cdef inline int32_t as_int32(number value) noexcept nogil:
    if number is float:
        return <int32_t>(value if fabsf(value) < <float>2147483648.0 else <float>INT32_MIN)
    else:
        return <int32_t>value


cdef inline int64_t as_int64(number value) noexcept nogil:
    if number is float:
        return <int64_t>(value if fabsf(value) < <float>9223372036854775808.0 else <float>INT64_MIN)
    else:
        return value


cdef inline void cast(const number* source, char* target, index count, Element element) noexcept nogil:
    cdef index i
    if element == FLOAT32:
        for i in range(count):
            (<float*>target)[i] = <float>source[i]
    elif element == INT64:
        for i in range(count):
            (<int64_t*>target)[i] = as_int64(source[i])
    elif element == INT32:
        for i in range(count):
            (<int32_t*>target)[i] = as_int32(source[i])
    elif element == CENTRED:
        for i in range(count):
            (<int16_t*>target)[i] = <int16_t>as_int32(source[i])
    elif element == BOOLEAN:
        for i in range(count):
            (<uint8_t*>target)[i] = source[i] != 0
    else:
        for i in range(count):
            (<uint8_t*>target)[i] = <uint8_t>as_int32(source[i])


@cython.final
cdef class Cast(Map):
    """Integers wrap around. NaN and floats out of range give the lowest int32 or int64, as NumPy's do on x86."""

    def __init__(self, target, source):
        self.take((target, source), (0, 0))
        if FLOAT16 in (target.element, source.element):
            raise TypeError("the kernel does not take these element types")
        self.cycles = 0.5

    cdef void compute(self, char** data, index count) noexcept nogil:
        cdef Element target = self.views[0].element, source = self.views[1].element
        if source == FLOAT32:
            cast(<const float*>data[1], data[0], count, target)
        elif source == INT64:
            cast(<const int64_t*>data[1], data[0], count, target)
        elif source == INT32:
            cast(<const int32_t*>data[1], data[0], count, target)
        elif source == CENTRED:
            cast(<const int16_t*>data[1], data[0], count, target)
        elif source == INT8:
            cast(<const int8_t*>data[1], data[0], count, target)
        else:
            cast(<const uint8_t*>data[1], data[0], count, target)
