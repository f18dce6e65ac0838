from acl.neon.ukernels.table cimport Clamp, index


cdef struct Scaling:  # from a sum to its result, as lowering/epilogue.py describes it
    bint divides
    double source_unit, target_unit
    Clamp clamp


cdef inline Scaling scaling_of(scaling) except *:
    return Scaling(scaling.divides, scaling.source_unit, scaling.target_unit, Clamp(scaling.lowest, scaling.highest))


cdef inline float scale_for(const Scaling* scaling, index terms) noexcept nogil:
    """In the steps of core's `mean_rule`, so that it is rounded alike."""
    return <float>min(scaling.source_unit / (terms if scaling.divides else 1) / scaling.target_unit, 2.0 ** 64)
