# A routine at the sizes of one run: the table of sizes, each kernel's state, and each buffer's address.

cdef double SIGNAL_SECONDS = 0.1


@cython.final
@cython.internal
cdef class Frame:
    cdef tuple kernels
    cdef SizeTable table
    cdef tuple numbers  # those that it is bound to, or None
    cdef object states, outputs
    cdef index[::1] sizes
    cdef uint64_t[::1] registers
    cdef list output_forms
    cdef TeamRequest request  # None until some task is shared
    cdef Setting setting
    cdef const index[:, ::1] lifetimes
    cdef Task* tasks
    cdef index* heights  # of the arena during each step
    cdef char* arena_start  # for which the addresses hold
    cdef char* scratch_start
    cdef index count, threads, arena_bytes, scratch_bytes
    cdef bint shared

    def __init__(self, Routine routine):
        cdef Kernel kernel
        cdef index buffers = routine.buffers.count, bytes_slot = routine.buffers.bytes_slot
        self.kernels, self.count, self.lifetimes = routine.kernels, len(routine.kernels), routine.lifetimes
        self.table, self.outputs = routine.table, routine.buffers.outputs
        self.sizes, self.registers = self.table.entries.copy(), self.table.registers.copy()
        self.states = allocate(self.count * sizeof(Task) + (self.count + 1) * sizeof(index) + buffers * sizeof(char*)
                               + sum([kernel.state_bytes for kernel in self.kernels]))
        self.tasks = <Task*>start_of(self.states)
        self.heights = <index*>(self.tasks + self.count)
        self.setting = Setting(routine.budget, &self.sizes[0], &self.sizes[bytes_slot],
                               <char**>(self.heights + self.count + 1))
        cdef char* state = <char*>(self.setting.addresses + buffers)
        for position, kernel in enumerate(self.kernels):
            self.tasks[position].kernel, self.tasks[position].state = <void*>kernel, state
            state += kernel.state_bytes
        for buffer, block in routine.buffers.constants.items():
            self.setting.addresses[buffer] = start_of(block)

    cdef int bind(self, tuple numbers) except -1:
        cdef index misfit, slot, rank
        if numbers is self.numbers or numbers == self.numbers:
            return 0
        self.numbers = None
        self.table.fill(numbers, <int64_t*>&self.registers[0], &self.sizes[0])
        misfit = self.bind_tasks()
        if misfit >= 0:
            raise ValueError(f"the sizes do not fit kernel {misfit}, a {type(self.kernels[misfit]).__name__}")
        self.arena_bytes = self.place_arena(self.arena_start)
        self.threads = self.setting.budget.threads if self.shared else 1
        if max(self.arena_bytes, self.threads * self.scratch_bytes) > limits.MAX_ARENA_BYTES:
            raise LimitError(f"a run needs more than the limit of {limits.MAX_ARENA_BYTES >> 30} GiB of working memory")
        if self.shared and self.request is None:
            self.request = TeamRequest(self.threads, self.setting.budget.cores)
        self.output_forms = [(tuple([self.setting.sizes[slot + axis] for axis in range(rank)]), dtype)
                             for slot, rank, dtype in self.outputs]
        self.numbers = numbers
        return 0

    cdef int move_into(self, Workspace workspace) except -1:
        workspace.arena.reserve(self.arena_bytes, len(self.table.planned))
        workspace.scratch.reserve(self.threads * self.scratch_bytes, len(self.table.planned))
        self.scratch_start = workspace.scratch.start
        if self.arena_start != workspace.arena.start:
            self.arena_start = workspace.arena.start
            self.place_arena(self.arena_start)
        return 0

    cdef index bind_tasks(self) noexcept nogil:
        """Returns the first task that the sizes do not fit, or -1."""
        cdef index position
        cdef Task* task
        self.scratch_bytes, self.shared = 128, False
        for position in range(self.count):
            task = &self.tasks[position]
            task[0] = Task(task.kernel, task.state, 0, 0, 0, False, 0)
            memset(task.state, 0, (<Kernel>task.kernel).state_bytes)
            if not (<Kernel>task.kernel).bind(&self.setting, task) or <uint64_t>task.tiles >> 32:
                return position
            task.shared = task.tiles > 1 and tiles_for(&self.setting, task.cycles) > 1
            self.shared |= task.shared
            self.scratch_bytes = max(self.scratch_bytes, round_up(task.scratch_bytes + 128, 128))
        return -1

    cdef index place_arena(self, char* start) noexcept nogil:
        """Drops each buffer onto those before it that are alive at the same time. Returns the arena's size."""
        cdef index row, step, offset, end, total = 0
        memset(self.heights, 0, (self.count + 1) * sizeof(index))
        for row in range(self.lifetimes.shape[0]):
            offset = 0
            for step in range(self.lifetimes[row, 1], self.lifetimes[row, 2] + 1):
                offset = max(offset, self.heights[step])
            end = offset + round_up(self.setting.buffer_bytes[self.lifetimes[row, 0]], 64)
            for step in range(self.lifetimes[row, 1], self.lifetimes[row, 2] + 1):
                self.heights[step] = end
            self.setting.addresses[self.lifetimes[row, 0]], total = <char*>(<size_t>start + offset), max(total, end)
        return total

    cdef int run(self, const Py_buffer* ports, index port_count, list workspaces, double* timings) except -1:
        cdef index position
        for position in range(port_count):
            if ports[position].len != self.setting.buffer_bytes[position]:
                raise ValueError(f"array {position} has the wrong size for this program")
            self.setting.addresses[position] = <char*>ports[position].buf
        cdef Workspace workspace = workspaces.pop() if workspaces else Workspace()
        try:
            self.move_into(workspace)
            if self.shared:
                self.request.open(self.scratch_start, self.scratch_bytes)
            with nogil:
                self.run_tasks(timings)
        finally:
            if self.shared:
                self.request.close()
            workspaces.append(workspace)
        return 0

    cdef int run_tasks(self, double* timings) except -1 nogil:
        cdef Worker worker
        cdef index position, tile
        cdef Task* task
        cdef bint clocked = timings != NULL or self.count > 1
        cdef double now, checked = seconds() if clocked else 0, before = checked
        for position in range(self.count):
            task = &self.tasks[position]
            task.fault = 0
            if not (task.shared and self.request.run(task)):
                for tile in range(task.tiles):
                    worker = Worker(self.scratch_start, tile - 1, &task.fault)
                    (<Kernel>task.kernel).run_tile(task.state, tile, &worker)
            if task.fault:
                with gil:
                    raise self.kernels[position].error(task.fault)
            if clocked:
                now = seconds()
                if timings != NULL:
                    timings[position], before = now - before, now
                if now - checked > SIGNAL_SECONDS:
                    with gil:
                        PyErr_CheckSignals()
                    checked = now
        return 0
