"""A kernel's operands. Their extents are checked when they are bound, so that kernels can use plain pointers."""

cimport cython

from acl.neon.ukernels.table cimport InstructionSet, size_of

RING = -1  # in place of a buffer's number: what the link before writes, or the link after reads


cdef View view_of(view) except *:
    return View(view[0], view[1], view[2], view[3])


cdef bint bind_view(View view, const Setting* setting, Strided* strided) noexcept nogil:
    cdef const index* sizes = setting.sizes + view.slot
    cdef index axis, lowest = sizes[0], end = lowest + size_of(view.element)
    cdef char** address = setting.addresses + view.buffer
    if view.buffer < 0:
        address = NULL
    strided[0] = Strided(address, view.element, size_of(view.element), sizes[0], view.rank, 1, sizes + 1,
                         sizes + 1 + view.rank)
    for axis in range(view.rank):
        if strided.shape[axis] < 0:
            return False
        strided.count *= strided.shape[axis]
        lowest += (strided.shape[axis] - 1) * min(strided.strides[axis], 0)
        end += (strided.shape[axis] - 1) * max(strided.strides[axis], 0)
    return view.buffer < 0 or strided.count == 0 or lowest >= 0 and end <= setting.buffer_bytes[view.buffer]


cdef bint bind_image(View view, const Setting* setting, Image* image) noexcept nogil:
    cdef Strided s
    if view.rank != 4 or not bind_view(view, setting, &s):
        return False
    image[0] = Image(s.address, s.element, s.itemsize, s.offset, 0, s.shape[0], s.shape[1], s.shape[2], s.shape[3],
                     s.strides[0], s.strides[1], s.strides[2], s.strides[3] if s.shape[3] > 1 else s.itemsize)
    return True


cdef inline Axis axis_at(const index* sizes) noexcept nogil:
    return Axis(sizes[0], sizes[1], sizes[2], sizes[3], sizes[4])


@cython.final
cdef class Operands(Recorded):
    """Up to three images. `window` is the slot of an `Axis` down and one across, if there is one."""

    def __init__(self, InstructionSet isa, source, target, second=None, index window=-1):
        self.table, self.has_second, self.window = isa.table, second is not None, window
        self.source, self.second, self.target = view_of(source), view_of(second or source), view_of(target)

    cdef int require(self, Element source, Element target) except -1:
        if self.source.element != source or self.second.element != source or self.target.element != target:
            raise TypeError("the kernel does not take these element types")
        return 0

    cdef bint bind(self, const Setting* setting, Geometry* geo) noexcept nogil:
        geo.down = geo.across = Axis(1, 1, 0, 0, 1)
        if self.window >= 0:
            geo.down, geo.across = axis_at(setting.sizes + self.window), axis_at(setting.sizes + self.window + 5)
        return (bind_image(self.source, setting, &geo.source) and bind_image(self.second, setting, &geo.second)
                and bind_image(self.target, setting, &geo.target) and has_channels(&geo.target, geo.target.channels))
