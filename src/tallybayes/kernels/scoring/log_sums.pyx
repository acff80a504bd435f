"""A stable log of a sum of exponentials, and the normalisation of scores that is built on it.

Sums are laid side by side, one per lane, so that short ones vectorise as well as long ones.
"""

from libc.math cimport INFINITY, fabs, log, log1p

from ..common.elementary cimport exp_nonpositive, log_one_plus
from ..common.vector cimport weighted_sum
from ..common.workspace cimport FOLDED

ctypedef fused Real:
    float
    double

cdef enum:
    # From this many classes on, a row fills the lanes by itself.
    MANY_CLASSES = 24
    # Longer sums are cut into segments, which also keeps rounding errors from piling up.
    SEGMENT = 32

SEGMENT_LENGTH = SEGMENT


cdef inline void add_exponentials(
    sole_reals values, const double* weights, const double* peak, const double* floor,
    sole_reals ties, sole_reals rest, intp n,
) noexcept nogil:
    cdef double value, weight
    cdef intp k
    for k in range(n):
        weight = weights[k] if weights else 1.0
        value = exp_nonpositive(0.0 if values[k] >= floor[k] else values[k] - peak[k])
        ties[k] += weight if values[k] >= floor[k] else 0.0
        rest[k] += 0.0 if values[k] >= floor[k] else weight * value
        values[k] = value


cdef void fold(
    sole_reals values, const double* weights, intp n_values, intp n_sums, double magnitude,
    Folded* sums,
) noexcept nogil:
    """Sum down the columns of `values`, and leave each as exp(value - peak).

    Unless `magnitude` is negative, values that tie with the peak but for rounding are made equal.
    """
    cdef intp i, k
    cdef double value
    for k in range(n_sums):
        sums.peak[k], sums.ties[k], sums.rest[k] = -INFINITY, 0, 0
    for i in range(n_values):
        for k in range(n_sums):
            value = values[i * n_sums + k]
            sums.peak[k] = value if value > sums.peak[k] else sums.peak[k]
    for k in range(n_sums):
        sums.floor[k] = sums.peak[k] if magnitude < 0 else tie_floor(sums.peak[k], magnitude)
    for i in range(n_values):
        if weights:
            add_exponentials(
                values + i * n_sums, weights + i * n_sums, sums.peak, sums.floor, sums.ties,
                sums.rest, n_sums,
            )
        else:
            add_exponentials(
                values + i * n_sums, NULL, sums.peak, sums.floor, sums.ties, sums.rest, n_sums
            )


cdef inline void take_logs(Folded* sums, intp n_sums) noexcept nogil:
    """Replace each unweighted rest by log(ties + rest)."""
    cdef intp k
    for k in range(n_sums):
        sums.rest[k] = log_one_plus((sums.ties[k] - 1) + sums.rest[k])


cdef bint normalise_row(
    const double* scores, intp n_classes, double magnitude, bint as_logs, sole_reals out
) noexcept nogil:
    """Returns False if it has no finite peak."""
    cdef double peak = largest_of(scores, n_classes), floor = tie_floor(peak, magnitude)
    cdef intp c, ties = 0
    for c in range(n_classes):
        ties += scores[c] >= floor
    for c in range(n_classes):
        out[c] = exp_nonpositive(scores[c] - peak)
    for c in range(n_classes):
        out[c] = 0.0 if scores[c] >= floor else out[c]
    cdef double rest = weighted_sum(out, NULL, n_classes), shared
    if as_logs:
        shared = log_one_plus((ties - 1) + rest)
        for c in range(n_classes):
            out[c] = (0.0 if scores[c] >= floor else scores[c] - peak) - shared
    else:
        shared = 1 / (ties + rest)
        for c in range(n_classes):
            out[c] = (1.0 if scores[c] >= floor else out[c]) * shared
    return fabs(peak + rest) < INFINITY


cdef intp normalise(
    const double* scores, intp pitch, intp n_rows, intp n_classes, double magnitude, bint as_logs,
    double* out, Workspace work,
) except -1 nogil:
    """out[i, c] = exp(scores[i, c]) / the sum over the row, or its log

    scores: (n_rows, pitch). out: (n_rows, n_classes). Stops at a row with no finite peak, and
    returns how many it did.
    """
    cdef intp c, k, n, faults, done = 0, batch = min(n_rows, <intp>MAX_SUMS)
    if n_classes >= MANY_CLASSES:
        while done < n_rows and normalise_row(scores, n_classes, magnitude, as_logs, out):
            scores, out, done = scores + pitch, out + n_classes, done + 1
        return done
    cdef double* values = <double*>work.reserve(FOLDED, batch * n_classes * sizeof(double))
    cdef Folded sums
    cdef double score
    while done < n_rows:
        n = min(batch, n_rows - done)
        for c in range(n_classes):
            for k in range(n):
                values[c * n + k] = scores[k * pitch + c]
        fold(values, NULL, n_classes, n, magnitude, &sums)
        faults = 0
        for k in range(n):
            faults |= not fabs(sums.peak[k] + sums.rest[k]) < INFINITY
        if faults:
            for k in range(n):
                if not fabs(sums.peak[k] + sums.rest[k]) < INFINITY:
                    return done + k
        if as_logs:
            take_logs(&sums, n)
            for k in range(n):
                for c in range(n_classes):
                    score = scores[k * pitch + c]
                    score = 0.0 if score >= sums.floor[k] else score - sums.peak[k]
                    out[k * n_classes + c] = score - sums.rest[k]
        else:
            for k in range(n):
                sums.rest[k] = 1 / (sums.ties[k] + sums.rest[k])
            for c in range(n_classes):
                for k in range(n):
                    out[k * n_classes + c] = values[c * n + k] * sums.rest[k]
        scores, out, done = scores + n * pitch, out + n * n_classes, done + n
    return n_rows


cdef struct Place:
    intp outer, segment, inner


cdef inline void copy_values(
    const Real* source, intp step, intp n, sole_reals values
) noexcept nogil:
    cdef intp k
    if step == sizeof(Real):
        for k in range(n):
            values[k] = source[k]
    else:
        for k in range(n):
            values[k] = (<const Real*>(<const char*>source + k * step))[0]


cdef void load_segments(
    const Real[:, :, :] source, Place at, intp n_sums, intp n_values, double padding,
    sole_reals values,
) noexcept nogil:
    """Lay consecutive segments side by side."""
    cdef intp i, k, length, step = source.strides[1]
    cdef const char* start = <const char*>&source[at.outer, at.segment * SEGMENT, at.inner]
    if source.shape[2] == 1 and (at.segment + n_sums) * SEGMENT <= source.shape[1]:
        # All belong to one sum in the end, so it doesn't matter which value lands in which lane.
        copy_values(<const Real*>start, step, n_sums * SEGMENT, values)
        return
    if at.inner + n_sums <= source.shape[2] and at.segment * SEGMENT + n_values <= source.shape[1]:
        for i in range(n_values):
            copy_values(
                <const Real*>(start + i * step), source.strides[2], n_sums, values + i * n_sums
            )
        return
    for k in range(n_sums):
        start = <const char*>&source[at.outer, at.segment * SEGMENT, at.inner]
        length = min(n_values, source.shape[1] - at.segment * SEGMENT)
        for i in range(length):
            values[i * n_sums + k] = (<const Real*>(start + i * step))[0]
        for i in range(length, n_values):
            values[i * n_sums + k] = padding
        at.inner += 1
        if at.inner == source.shape[2]:
            at.inner, at.segment = 0, at.segment + 1
            if at.segment * SEGMENT >= source.shape[1]:
                at.segment, at.outer = 0, at.outer + 1


cdef inline double log_size(double ties, double rest) noexcept nogil:
    if fabs(rest) < fabs(ties) / 2:
        return log(fabs(ties)) + log1p(rest / ties)
    return log(fabs(ties + rest))


def sum_segments(
    const Real[:, :, :] a not None, const double[:, :, :] b, double[::1] out not None,
    double[::1] signs, intp start, intp stop,
):
    """out[i, s, k] = log(the sum of b * exp(a) over segment s of a[i, :, k]), flattened

    With weights `b`, `out` gets the log of each sum's size and `signs` its sign.
    """
    cdef intp n_inner = a.shape[2], n_segments = (a.shape[1] + SEGMENT - 1) // SEGMENT
    cdef bint weighted = b is not None
    if not 0 <= start < stop <= a.shape[0] * n_segments * n_inner or stop > out.shape[0]:
        raise ValueError("The range lies outside the result.")
    if weighted and (
        signs is None or signs.shape[0] < stop
        or (b.shape[0], b.shape[1], b.shape[2]) != (a.shape[0], a.shape[1], a.shape[2])
    ):
        raise ValueError("Weights need the shape of the values, and a place for signs.")
    cdef double values[SEGMENT * MAX_SUMS]
    cdef double weights[SEGMENT * MAX_SUMS]
    cdef intp k, n, n_values = min(a.shape[1], <intp>SEGMENT)
    cdef double total
    cdef Folded sums
    cdef Place at
    with nogil:
        while start < stop:
            n = min(<intp>MAX_SUMS, stop - start)
            at.outer, at.segment = start // n_inner // n_segments, start // n_inner % n_segments
            at.inner = start % n_inner
            load_segments(a, at, n, n_values, -INFINITY, values)
            if weighted:
                load_segments(b, at, n, n_values, 0, weights)
                for k in range(n * n_values):
                    values[k] = values[k] if weights[k] != 0 else -INFINITY
                fold(values, weights, n_values, n, -1, &sums)
                for k in range(n):
                    total = sums.ties[k] + sums.rest[k]
                    out[start + k] = sums.peak[k] + log_size(sums.ties[k], sums.rest[k])
                    signs[start + k] = (total > 0) - (total < 0) if total == total else total
            else:
                fold(values, NULL, n_values, n, -1, &sums)
                take_logs(&sums, n)
                for k in range(n):
                    out[start + k] = sums.peak[k] + sums.rest[k]
            start += n
