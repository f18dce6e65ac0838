"""Where tensors live. Extents are checked here, once, so that kernels can use plain pointers."""

cimport cython


@cython.final
cdef class Memory:
    def __init__(self, index nbytes):
        self.nbytes = nbytes

    def place(self, const unsigned char[::1] block, index offset=0):
        if offset < 0 or offset + self.nbytes > block.shape[0]:
            raise ValueError(f"{self.nbytes} bytes at {offset} do not fit a block of {block.shape[0]}")
        self.data = <char*>&block[0] + offset
        self.owner = block

    cdef int require(self, index offset, shape, strides, index itemsize) except -1:
        reaches = [(size - 1) * stride for size, stride in zip(shape, strides)]
        lowest = offset + sum([reach for reach in reaches if reach < 0])
        end = offset + sum([reach for reach in reaches if reach > 0]) + itemsize
        if min(shape) < 1 or lowest < 0 or end > self.nbytes:
            raise ValueError(f"shape {shape} with strides {strides} at {offset} does not fit {self.nbytes} bytes")
        return 0


@cython.final
cdef class Image:
    def __init__(self, Memory memory, index offset, shape, strides, index itemsize):
        if memory is not None:
            memory.require(offset, shape, strides, itemsize)
        self.memory, self.offset, self.itemsize = memory, offset, itemsize
        self.batch, self.height, self.width, self.channels = shape
        self.batch_stride, self.row_stride, self.pixel_stride, self.channel_stride = strides

    cdef int require(self, index batch, index height, index width, index channels, index itemsize) except -1:
        """Raise unless the image has this shape and its channels are consecutive."""
        actual = self.batch, self.height, self.width, self.channels, self.itemsize
        if actual != (batch, height, width, channels, itemsize) or channels > 1 and self.channel_stride != itemsize:
            raise ValueError(f"an image of {actual} is not {(batch, height, width, channels, itemsize)}")
        return 0

    cdef int require_like(self, Image other, index itemsize) except -1:
        return self.require(other.batch, other.height, other.width, other.channels, itemsize)
