"""Turns each filter into one column of a matrix."""

from libc.stdint cimport uint8_t, uint16_t, uint32_t

# Elements are only moved, so their width is all that matters.
ctypedef fused element:
    uint8_t
    uint16_t
    uint32_t

cdef enum:
    BLOCK = 16  # filters that are read side by side, so that stores fill whole cache lines


def filters_to_columns(
    const element[:, ::1] filters, const element[::1] bias, element[:, ::1] matrix, Py_ssize_t start, Py_ssize_t end
):
    """Write the columns `start` up to `end` of `matrix`, and nothing else. `bias`, unless empty, is the last row."""
    cdef Py_ssize_t count = filters.shape[0], taps = filters.shape[1]
    cdef bint has_bias = bias.shape[0] != 0
    if matrix.shape[0] != taps + has_bias or matrix.shape[1] != count or (has_bias and bias.shape[0] != count):
        raise ValueError("the matrix or the bias does not fit the filters")
    if not 0 <= start <= end <= count:
        raise ValueError("the window lies outside the filters")

    cdef Py_ssize_t first = start, last, tap, column
    with nogil:
        while first < end:
            last = min(first + BLOCK, end)
            for tap in range(taps):
                for column in range(first, last):
                    matrix[tap, column] = filters[column, tap]
            first = last
        if has_bias:
            for column in range(start, end):
                matrix[taps, column] = bias[column]
