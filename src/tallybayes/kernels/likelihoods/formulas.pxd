# The likelihoods, one cell at a time. Tables and leave-one-out both use these.


# A smoothed share is (count + alpha) / (total + the sum of alpha). With alpha=0 its numerator can
# be 0: such factors are counted apart, and the two functions below give what is finite.

cdef inline double numerator(double smoothed_count) noexcept nogil:
    return smoothed_count if smoothed_count > 0 else 1.0


cdef inline double denominator(double smoothed_total, double n_levels) noexcept nogil:
    """With nothing counted and nothing added, all levels get an equal share."""
    return smoothed_total if smoothed_total > 0 else n_levels


cdef inline bint is_zero_factor(double smoothed_count, double smoothed_total) noexcept nogil:
    return (smoothed_count <= 0) & (smoothed_total > 0)


# A bell curve's log density is log_height + curvature * (x - mean)**2.

cdef inline double log_height(double log_variances, double n_curves) noexcept nogil:
    return -0.5 * (log_variances + n_curves * 1.8378770664093453)


cdef inline double curvature(double variance) noexcept nogil:
    return -0.5 / variance


cdef inline double variance_in_use(double own, double epsilon, double stand_in) noexcept nogil:
    """`own` is 0 for a class that shows no spread."""
    return own + epsilon if own > 0 else epsilon if epsilon > 0 else stand_in
