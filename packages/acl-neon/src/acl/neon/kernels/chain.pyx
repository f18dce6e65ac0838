"""The kernel that runs one link, or several depth first over rings of rows that stay in cache."""

cimport cython

from acl.neon.kernels.link cimport Job, Link, Span, Tiling, tap_position
from acl.neon.runtime.image cimport Geometry, Image, elements
from acl.neon.runtime.kernel cimport Budget, Kernel, Setting, Task, Worker, ceil_div, padded, round_up, tiles_for
from acl.neon.ukernels.table cimport index

cdef enum:
    MOST_LINKS = 8

cdef double RING_CACHE_SHARE = 0.75

LONGEST_CHAIN = MOST_LINKS
CACHE_SHARE = RING_CACHE_SHARE


cdef struct Footprint:  # of a link and its target
    index height, width, row_bytes, weight_bytes
    index reach, stride  # how many rows one output row reads, and how far on the next one starts

cdef struct BoundLink:
    Geometry geo
    Tiling tiling
    index scratch_offset

cdef struct BoundChain:
    char** addresses
    const index* sizes
    index bands, granule, granules, height, parts
    BoundLink links[MOST_LINKS]  # the state ends with the last that exists


cdef index ring_rows(const Footprint* chain, index count, index position, index band) noexcept nogil:
    """The rows of a link's target behind `band` rows of the last."""
    cdef index reader
    for reader in range(count - 1, position, -1):
        band = min((band - 1) * chain[reader].stride + chain[reader].reach, chain[reader - 1].height)
    return band


cdef index held_bytes(const Footprint* chain, index count, index band) noexcept nogil:
    cdef index position, total = chain[count - 1].weight_bytes
    for position in range(count - 1):
        total += chain[position].weight_bytes + ring_rows(chain, count, position, band) * chain[position].row_bytes
    return total


cdef index band_count(const Footprint* chain, index count, Budget budget) noexcept nogil:
    cdef index rows = min(chain[count - 1].height, ceil_div(budget.band_pixels, chain[count - 1].width))
    while rows > 1 and held_bytes(chain, count, rows) > RING_CACHE_SHARE * budget.cache_bytes:
        rows -= 1 + rows // 8
    return ceil_div(chain[count - 1].height, rows)


def measure_chain(footprints, budget):
    """Into how many bands one image would be cut, and the bytes of weights and rings for the least band of use."""
    cdef Footprint chain[MOST_LINKS]
    cdef index count = len(footprints)
    cdef Budget given = Budget(budget[0], budget[1], budget[2], budget[3], budget[4])
    if not 1 <= count <= MOST_LINKS:
        raise ValueError(f"a chain cannot have {count} links")
    for position, sizes in enumerate(footprints):
        chain[position] = Footprint(max(1, sizes[0]), max(1, sizes[1]), sizes[2], sizes[3], sizes[4], sizes[5])
    least_band = ceil_div(given.band_pixels, 6 * chain[count - 1].width)
    return band_count(chain, count, given), held_bytes(chain, count, least_band)


cdef bint share_ring(Image* reader, const Image* ring) noexcept nogil:
    if reader.address == NULL:
        reader.offset, reader.ring_rows = ring.offset, ring.ring_rows
    return reader.address != NULL or reader.height == ring.height and reader.row_stride == ring.row_stride


cdef Span source_rows(const Geometry* geo, Span rows) noexcept nogil:
    cdef index first = min(max(0, tap_position(geo.down, rows.first, 0)), geo.source.height)
    cdef index end = min(tap_position(geo.down, rows.end - 1, geo.down.kernel - 1) + 1, geo.source.height)
    return Span(first, max(first, end) if rows.first < rows.end else first)


@cython.final
cdef class Chain(Kernel):
    """A tile is one of `bands` even shares of the last link's rows, cut at multiples of `granule`.

    Each earlier link computes the rows that the band needs. A thread that goes on to the next tile keeps what is in
    its rings; one that jumps computes the overlap again.
    """

    cdef tuple owned
    cdef void* links[MOST_LINKS]
    cdef index count

    def __init__(self, links):
        cdef Link link
        self.owned, self.count = tuple(links), len(links)
        if not 1 <= self.count <= MOST_LINKS:
            raise ValueError(f"a chain cannot have {self.count} links")
        for position, link in enumerate(self.owned):
            self.links[position] = <void*>link
            if ((position < self.count - 1) != (link.operands.target.buffer < 0)
                    or (position > 0) != (min(link.operands.source.buffer, link.operands.second.buffer) < 0)):
                raise ValueError("a chain has rings between its links, and nowhere else")
        self.state_bytes = sizeof(BoundChain) - (MOST_LINKS - self.count) * sizeof(BoundLink)

    cdef bint bind(self, const Setting* setting, Task* task) noexcept nogil:
        cdef BoundChain* chain = <BoundChain*>task.state
        cdef BoundLink* link = chain.links
        cdef index position
        task.scratch_bytes = padded(MOST_LINKS * sizeof(index))  # how far each link has come
        for position in range(self.count):
            link = &chain.links[position]
            link.tiling.parts = link.tiling.granule = link.tiling.least_band = link.tiling.block = 1
            if not (<Link>self.links[position]).operands.bind(setting, &link.geo):
                return False
            if elements(&link.geo.target) == 0:
                return True
            if (link.geo.source.batch != link.geo.target.batch
                    or not (<Link>self.links[position]).bind(setting, &link.geo, &link.tiling)):
                return False
            link.scratch_offset = task.scratch_bytes
            task.scratch_bytes += padded(link.tiling.scratch_bytes)
            task.cycles += link.tiling.cycles
        chain.addresses, chain.sizes, chain.height = setting.addresses, setting.sizes, link.geo.target.height
        if self.count == 1:
            self.cut_link(setting, chain)
        elif not self.cut_chain(setting, task, chain):
            return False
        task.tiles = link.geo.target.batch * chain.bands * chain.parts
        return True

    cdef void cut_link(self, const Setting* setting, BoundChain* chain) noexcept nogil:
        """Threads share out rows, so that each keeps its own from layer to layer, and channels where rows are few."""
        cdef Tiling* tiling = &chain.links[0].tiling
        cdef index threads = setting.budget.threads, parts = 1
        cdef index tiles = ceil_div(tiles_for(setting, tiling.cycles), chain.links[0].geo.target.batch)
        cdef index bands = min(tiles, max(1, chain.height // tiling.least_band))
        if bands < tiles:
            bands = bands - bands % threads or 1
        if bands < min(tiles, 2 * threads):
            parts = min(tiles // bands, tiling.parts)
            bands = tiles if parts == 1 else bands
        chain.parts = tiling.parts = parts
        chain.granule, chain.granules = tiling.granule, ceil_div(chain.height, tiling.granule)
        chain.bands = min(bands, chain.granules)

    cdef bint cut_chain(self, const Setting* setting, Task* task, BoundChain* chain) noexcept nogil:
        cdef Footprint footprints[MOST_LINKS]
        cdef Geometry* geo
        cdef index position
        for position in range(self.count):
            geo, chain.links[position].tiling.parts = &chain.links[position].geo, 1
            footprints[position] = Footprint(geo.target.height, geo.target.width,
                                             geo.target.width * geo.target.channels * geo.target.itemsize,
                                             (<Link>self.links[position]).weight_bytes,
                                             (geo.down.kernel - 1) * geo.down.dilation + 1, geo.down.stride)
        chain.parts, chain.granule, chain.granules = 1, 1, chain.height
        chain.bands = min(chain.height,
                          round_up(band_count(footprints, self.count, setting.budget), setting.budget.threads))
        for position in range(self.count - 1):
            geo = &chain.links[position].geo
            geo.target.ring_rows = ring_rows(footprints, self.count, position, ceil_div(chain.height, chain.bands))
            geo.target.offset = task.scratch_bytes
            task.scratch_bytes += padded(geo.target.ring_rows * geo.target.row_stride)
            if not (share_ring(&chain.links[position + 1].geo.source, &geo.target)
                    and share_ring(&chain.links[position + 1].geo.second, &geo.target)):
                return False
        return True

    cdef void run_tile(self, const void* state, index tile, Worker* worker) noexcept nogil:
        cdef const BoundChain* chain = <const BoundChain*>state
        cdef Span needed[MOST_LINKS]
        cdef index* reached = <index*>worker.scratch
        cdef index position, band = tile // chain.parts % chain.bands
        cdef Job job
        job.addresses, job.sizes, job.rings = chain.addresses, chain.sizes, worker.scratch
        job.image, job.part = tile // chain.parts // chain.bands, tile % chain.parts
        needed[self.count - 1] = Span(chain.granules * band // chain.bands * chain.granule,
                                      min(chain.granules * (band + 1) // chain.bands * chain.granule, chain.height))
        for position in range(self.count - 1, 0, -1):
            needed[position - 1] = source_rows(&chain.links[position].geo, needed[position])
        for position in range(self.count):
            job.geo = &chain.links[position].geo
            job.tiling = &chain.links[position].tiling
            job.rows, job.scratch = needed[position], worker.scratch + chain.links[position].scratch_offset
            if worker.previous != tile - 1 or band == 0 and job.part == 0:
                reached[position] = 0
            job.resumes = reached[position] > 0
            if position < self.count - 1:
                job.rows.first = max(job.rows.first, reached[position])
            if job.rows.first < job.rows.end:
                (<Link>self.links[position]).compute(&job)
                reached[position] = job.rows.end
