from libc.stdint cimport uint8_t

from ..reading.blocks cimport Entries
from .left_out cimport LeftOut


cdef class LeftOutMoments(LeftOut):
    cdef const double[:, :, ::1] moments
    cdef const double[::1] stand_ins, noise
    cdef const double[:, ::1] lone_values
    cdef const uint8_t[::1] has_single_values
    cdef const uint8_t[:, ::1] borrowed
    cdef bint any_borrowed, weighted
    cdef double epsilon


cdef class LeftOutSmoothedMoments(LeftOutMoments):
    cdef const double[::1] variances
    cdef double smoothing

    cdef double epsilon_without(self, const Entries* row, double weight) noexcept nogil
