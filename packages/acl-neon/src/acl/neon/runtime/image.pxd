cimport cython

from acl.neon.runtime.kernel cimport Recorded, Setting
from acl.neon.ukernels.table cimport INT8, UINT8, Element, Table, index


cdef struct View:  # an operand, whatever its sizes
    index buffer
    Element element
    index rank
    index slot  # where the table of sizes holds its offset, its extents and its strides

cdef struct Strided:  # a view in one frame. Its first element is `offset` bytes after address[0].
    char** address
    Element element
    index itemsize, offset, rank, count
    const index* shape
    const index* strides

cdef struct Image:  # the same for NHWC or, between the links of a chain, a ring of rows in each thread's scratch
    char** address  # NULL for a ring
    Element element
    index itemsize, offset, ring_rows
    index batch, height, width, channels
    index batch_stride, row_stride, pixel_stride, channel_stride

cdef struct Axis:  # of a sliding window
    index kernel, stride, padding, padding_after, dilation

cdef struct Geometry:  # `Operands` in one frame
    Image source, second, target  # the second is the source again where there is none
    Axis down, across


@cython.final
cdef class Operands(Recorded):
    cdef const Table* table
    cdef View source, second, target
    cdef bint has_second
    cdef index window

    cdef int require(self, Element source, Element target) except -1
    cdef bint bind(self, const Setting* setting, Geometry* geo) noexcept nogil

    cdef inline Element byte(self) noexcept:
        """For `require`, where the target must be held as bytes."""
        return INT8 if self.target.element == INT8 else UINT8


cdef View view_of(view) except *
cdef bint bind_view(View view, const Setting* setting, Strided* strided) noexcept nogil  # False if it leaves its buffer


cdef inline bint has_shape(const Image* image, index batch, index height, index width, index channels) noexcept nogil:
    """Whether it has, with consecutive channels."""
    return (image.batch == batch and image.height == height and image.width == width and image.channels == channels
            and image.channel_stride == image.itemsize)


cdef inline bint has_pixels(const Image* image, const Image* other, index channels) noexcept nogil:
    return has_shape(image, other.batch, other.height, other.width, channels)


cdef inline bint has_channels(const Image* image, index channels) noexcept nogil:
    return has_pixels(image, image, channels)


cdef inline index elements(const Image* image) noexcept nogil:
    return image.batch * image.height * image.width * image.channels


cdef inline char* row_at(const Image* image, char* scratch, index n, index y) noexcept nogil:
    if image.ring_rows:
        return scratch + image.offset + <unsigned>y % <unsigned>image.ring_rows * image.row_stride
    return image.address[0] + image.offset + n * image.batch_stride + y * image.row_stride


cdef inline index run_of_rows(const Image* image, index y, index end) noexcept nogil:
    """How many of the rows from y to end follow each other as one run of evenly spaced pixels."""
    if image.ring_rows:
        return min(end - y, image.ring_rows - <index>(<unsigned>y % <unsigned>image.ring_rows))
    return end - y if image.row_stride == image.width * image.pixel_stride else 1
