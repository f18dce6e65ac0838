"""The base of the kernels that take tensors of any rank and strides."""

from acl.neon.runtime.image cimport bind_view, view_of
from acl.neon.runtime.kernel cimport Setting, ceil_div, tiles_for


cdef void merge_axes(Route* route, index operand_count) noexcept nogil:
    cdef index axis, operand, size, inner = 0
    cdef bint continues
    route.places = route.sizes[0] = 1
    for axis in range(route.shared - 1, -1, -1):
        size, continues = route.operands[0].shape[axis], route.places > 1
        if size == 1:
            continue
        for operand in range(operand_count):
            continues &= route.operands[operand].strides[axis] == route.sizes[inner] * route.strides[inner][operand]
        if continues:
            route.sizes[inner] *= size
        else:
            inner += route.places > 1
            route.sizes[inner] = size
            for operand in range(operand_count):
                route.strides[inner][operand] = route.operands[operand].strides[axis]
        route.places *= size
    route.rank = inner + 1


cdef class Walk(Kernel):
    cdef int take(self, views, own_ranks) except -1:
        if not 0 < len(views) <= MOST_OPERANDS:
            raise ValueError("a walk has too many operands, or none")
        self.operand_count, self.shared, self.state_bytes = len(views), views[0].rank - own_ranks[0], sizeof(Route)
        for operand, view in enumerate(views):
            self.views[operand] = view_of(view)
            if not 0 <= view.rank - own_ranks[operand] == self.shared <= MOST_WALKED_AXES or view.buffer < 0:
                raise ValueError("the operands do not share their first axes")
        return 0

    cdef bint fits(self, const Route* route, Task* task) noexcept nogil:
        return False  # abstract

    cdef void apply(self, const Run* run) noexcept nogil:
        pass  # abstract

    cdef bint bind(self, const Setting* setting, Task* task) noexcept nogil:
        cdef Route* route = <Route*>task.state
        cdef index operand, axis
        route.shared = self.shared
        for operand in range(self.operand_count):
            if not bind_view(self.views[operand], setting, &route.operands[operand]):
                return False
            for axis in range(self.shared):
                if route.operands[operand].shape[axis] != route.operands[0].shape[axis]:
                    return False
        merge_axes(route, self.operand_count)
        if route.places == 0:
            return True
        if not self.fits(route, task):
            return False
        task.cycles = task.cycles * route.places + 20.0 * route.places / route.sizes[0]
        route.tile_places = ceil_div(route.places, 1 if self.in_order else tiles_for(setting, task.cycles))
        task.tiles = ceil_div(route.places, route.tile_places)
        return True

    cdef void run_tile(self, const void* state, index tile, Worker* worker) noexcept nogil:
        cdef const Route* route = <const Route*>state
        cdef index[MOST_WALKED_AXES] position
        cdef index operand, axis, offset, rest = tile * route.tile_places
        cdef index end = min(rest + route.tile_places, route.places)
        cdef Run run
        run.route, run.worker, run.first, run.starts_tile = route, worker, rest, True
        for axis in range(route.rank):
            position[axis], rest = rest % route.sizes[axis], rest // route.sizes[axis]
        while run.first < end:
            run.count = min(route.sizes[0] - position[0], end - run.first)
            for operand in range(self.operand_count):
                offset = route.operands[operand].offset
                for axis in range(route.rank):
                    offset += position[axis] * route.strides[axis][operand]
                run.data[operand] = route.operands[operand].address[0] + offset
                run.steps[operand] = route.strides[0][operand]
            self.apply(&run)
            run.first, run.starts_tile, position[0] = run.first + run.count, False, 0
            for axis in range(1, route.rank):
                position[axis] += 1
                if position[axis] < route.sizes[axis]:
                    break
                position[axis] = 0
