# The formulas that `token_scores` describes, for all kernels that score tokens.

from libc.math cimport sqrt
from libc.stdint cimport uint64_t

from ..common.vector cimport intp
from .vocabulary cimport (
    CHARACTERS, CODE_POINT_BITS, OPENING, PAIRS, Vocabulary, first_of_pair, second_of_pair,
)

cdef enum:
    N_GRADES = 3
    N_POWERS = 2
    N_ALPHAS = 3
    # A log for each alpha, and the squared claim.
    N_CURVES = N_ALPHAS + 1
    N_BASES = N_GRADES * N_POWERS * N_CURVES
    # Most words of up to so many bytes are signs, or hold a sentence together.
    SHORT_WORD = 4

cdef extern from *:
    # What is left of a sum counts as rounding below this share of it.
    const double ROUNDING "1e-9"


cdef inline double per_alpha(intp a) noexcept nogil:
    """One over each smoothing constant."""
    return 10.0 if a == 0 else 1.0 if a == 1 else 0.1


cdef inline intp grade_of(Vocabulary vocabulary, intp token_type, intp number) noexcept nogil:
    """1 for a short word, a pair that ends in one, and a triple around a space.

    2 for an opening word, and else 0.
    """
    cdef uint64_t key = vocabulary.tables[token_type].keys[number]
    if token_type == CHARACTERS:
        return (key >> <int>CODE_POINT_BITS) % (1 << <int>CODE_POINT_BITS) == ord(" ")
    if token_type == PAIRS:
        if first_of_pair(key) == OPENING:
            return 2
        number = second_of_pair(key)
    return vocabulary.bounds[number + 1] - vocabulary.bounds[number] <= SHORT_WORD


cdef inline double share_of(double count, double total) noexcept nogil:
    return min(count / total, 1) if total > 0 else 0


cdef inline double unclaimed(double total, intp n_tokens) noexcept nogil:
    """What of each token belongs to no class: a quarter of the mean, so a rare one claims less."""
    return total / (4 * max(n_tokens, 1))


cdef inline double unevenness(double rate_sum, double square_sum, intp n_classes) noexcept nogil:
    """Shares in place of rates give the same."""
    if n_classes < 2 or not rate_sum * rate_sum > 0:
        return 0
    cdef double excess = (n_classes * square_sum / (rate_sum * rate_sum) - 1) / (n_classes - 1)
    # A square root would magnify rounding errors around 0.
    return sqrt(min(excess, 1)) if excess > ROUNDING else 0
