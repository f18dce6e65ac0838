from acl.neon.runtime.image cimport Strided, View, bind_view
from acl.neon.runtime.kernel cimport Setting
from acl.neon.ukernels.table cimport index


cdef inline bint bind_dense(View view, const Setting* setting, Strided* strided) noexcept nogil:
    """As `bind_view`, and False unless the elements follow each other."""
    cdef index axis, stride
    if not bind_view(view, setting, strided):
        return False
    stride = strided.itemsize
    for axis in range(strided.rank - 1, -1, -1):
        if strided.count and strided.shape[axis] > 1 and strided.strides[axis] != stride:
            return False
        stride *= strided.shape[axis]
    return True


cdef inline float* floats_at(const Strided* strided, index place) noexcept nogil:
    """NULL for an operand that was never bound."""
    return <float*>(strided.address[0] + strided.offset) + place if strided.address != NULL else NULL
