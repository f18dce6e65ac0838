"""The strided copy behind transposes, slices, broadcasts, padding and concatenation."""

cimport cython
from libc.stdlib cimport labs
from libc.string cimport memcpy

from acl.neon.runtime.image cimport Strided, View, bind_view, view_of
from acl.neon.runtime.kernel cimport Kernel, Setting, Task, Worker, ceil_div, tiles_for
from acl.neon.ukernels.table cimport Block, InstructionSet, Table, index

cdef enum:
    MOST_AXES = 10
    STRIP = 16  # columns that a transposing copy finishes before the next, so that it uses whole cache lines
    FEW_COLUMNS = 4
    LARGEST_ITEM = 16  # bytes that are moved as one element
    TRANSPOSED_ROWS = 256  # of a tile, so that the cache lines of a strip are still there for the next


cdef struct Extent:
    index size, source_stride, target_stride
    index step  # how much of it a tile has

cdef struct BoundCopy:
    Strided source, target
    index itemsize, rank
    bint same_strides
    Extent axes[MOST_AXES]  # the innermost first, and at least two


cdef inline void copy_items(const char* source, char* target, Extent rows, Extent columns, size_t size) noexcept nogil:
    cdef index first = 0, row, column
    if columns.size <= FEW_COLUMNS:  # so short a loop would cost more than its moves
        for column in range(columns.size):
            for row in range(rows.size):
                memcpy(target + row * rows.target_stride + column * columns.target_stride,
                       source + row * rows.source_stride + column * columns.source_stride, size)
        return
    while first < columns.size:
        for row in range(rows.size):
            for column in range(first, min(first + STRIP, columns.size)):
                memcpy(target + row * rows.target_stride + column * columns.target_stride,
                       source + row * rows.source_stride + column * columns.source_stride, size)
        first += STRIP


cdef void merge_axes(BoundCopy* copy) noexcept nogil:
    """Finds the fewest axes that walk the same elements in the same order."""
    cdef Extent axis
    cdef Extent* inner
    cdef index position
    copy.rank, copy.axes[0] = 1, Extent(1, copy.target.itemsize, copy.target.itemsize, 1)
    for position in range(copy.target.rank - 1, -1, -1):
        axis = Extent(copy.target.shape[position], copy.source.strides[position], copy.target.strides[position], 1)
        inner = &copy.axes[copy.rank - 1]
        if (axis.source_stride == inner.size * inner.source_stride
                and axis.target_stride == inner.size * inner.target_stride):
            inner.size *= axis.size
        elif axis.size > 1:
            copy.axes[copy.rank] = axis
            copy.rank += 1
    copy.itemsize = copy.target.itemsize
    if copy.axes[0].size * copy.itemsize <= LARGEST_ITEM:  # a short run is one item
        copy.itemsize *= copy.axes[0].size
        copy.rank -= 1
        for position in range(copy.rank):
            copy.axes[position] = copy.axes[position + 1]
    while copy.rank < 2:
        copy.axes[copy.rank] = Extent(1, 0, 0, 1)
        copy.rank += 1


cdef void read_along_closest(BoundCopy* copy) noexcept nogil:
    """Makes a tile's rows the source's closest axis, while its columns are the target's."""
    cdef index position, closest = 1, least = 0, stride
    for position in range(1, copy.rank):
        stride = labs(copy.axes[position].source_stride)
        if stride and (least == 0 or stride <= least):
            closest, least = position, stride
    for position in range(closest, 1, -1):
        copy.axes[position], copy.axes[position - 1] = copy.axes[position - 1], copy.axes[position]


@cython.final
cdef class Copy(Kernel):
    """Between two views of one shape. It only moves elements, so their width is all that matters."""

    cdef const Table* table
    cdef View source, target

    def __init__(self, InstructionSet isa, source, target):
        self.table, self.source, self.target = isa.table, view_of(source), view_of(target)
        if self.source.element != self.target.element or not self.source.rank == self.target.rank < MOST_AXES:
            raise ValueError("a copy keeps the element type and the rank")
        self.state_bytes = sizeof(BoundCopy)

    cdef bint bind(self, const Setting* setting, Task* task) noexcept nogil:
        cdef BoundCopy* copy = <BoundCopy*>task.state
        cdef Extent* columns = &copy.axes[0]
        cdef Extent* rows = &copy.axes[1]
        cdef index axis, planes = 1, shares
        if not (bind_view(self.source, setting, &copy.source) and bind_view(self.target, setting, &copy.target)):
            return False
        for axis in range(copy.target.rank):
            if copy.source.shape[axis] != copy.target.shape[axis]:
                return False
        if copy.target.count == 0:
            return True
        merge_axes(copy)
        copy.same_strides = True
        for axis in range(copy.rank):
            copy.same_strides &= copy.axes[axis].source_stride == copy.axes[axis].target_stride
        cdef bint runs = columns.source_stride == copy.itemsize == columns.target_stride
        if not runs:
            read_along_closest(copy)
        for axis in range(2, copy.rank):
            planes *= copy.axes[axis].size
        task.cycles = planes * rows.size * columns.size * (copy.itemsize / 8.0 if runs else 2)
        shares = ceil_div(tiles_for(setting, task.cycles), planes)
        rows.step = ceil_div(rows.size, shares) if rows.size >= shares else rows.size
        columns.step = columns.size if rows.size >= shares else ceil_div(columns.size, shares)
        if not runs:
            rows.step = min(rows.step, <index>TRANSPOSED_ROWS)
        task.tiles = planes * ceil_div(rows.size, rows.step) * ceil_div(columns.size, columns.step)
        return True

    cdef void run_tile(self, const void* state, index tile, Worker* worker) noexcept nogil:
        cdef const BoundCopy* copy = <const BoundCopy*>state
        cdef const char* source = copy.source.address[0] + copy.source.offset
        cdef char* target = copy.target.address[0] + copy.target.offset
        cdef Extent columns = copy.axes[0], rows = copy.axes[1]
        cdef index axis, count, start, row, itemsize = copy.itemsize
        if source == target and copy.same_strides:  # an output that grows where its input lies
            return
        for axis in range(copy.rank):
            count = ceil_div(copy.axes[axis].size, copy.axes[axis].step)
            start, tile = tile % count * copy.axes[axis].step, tile // count
            source += start * copy.axes[axis].source_stride
            target += start * copy.axes[axis].target_stride
            if axis == 0:
                columns.size = min(columns.step, columns.size - start)
            elif axis == 1:
                rows.size = min(rows.step, rows.size - start)
        if columns.source_stride == itemsize == columns.target_stride:
            for row in range(rows.size):
                memcpy(target + row * rows.target_stride, source + row * rows.source_stride, columns.size * itemsize)
        elif itemsize == 4 == columns.target_stride and columns.source_stride == 8 and columns.size >= self.table.lanes:
            self.table.copy_every_other(source, rows.source_stride,
                                        Block(target, rows.target_stride, rows.size, columns.size))
        elif itemsize == 4:  # with a constant size, each memcpy is one move
            copy_items(source, target, rows, columns, 4)
        elif itemsize == 2:
            copy_items(source, target, rows, columns, 2)
        elif itemsize == 1:
            copy_items(source, target, rows, columns, 1)
        elif itemsize == 8:
            copy_items(source, target, rows, columns, 8)
        else:
            copy_items(source, target, rows, columns, itemsize)
