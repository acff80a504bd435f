"""Join items into clusters of bounded size."""

from ..common.checks cimport require
from ..common.vector cimport intp


cdef inline intp leader_of(intp item, intp* leaders) noexcept nogil:
    while leaders[item] != item:
        leaders[item] = leaders[leaders[item]]
        item = leaders[item]
    return item


def join(
    intp[::1] leaders not None, double[::1] sizes not None, const intp[::1] first not None,
    const intp[::1] second not None,
):
    """Join the clusters of each pair of items in turn, unless their sizes add up to more than 1.

    `leaders` has the first item of each item's cluster, and `sizes` each leader's cluster's size.
    Both are changed in place.
    """
    cdef intp i, a, b, n = leaders.shape[0]
    require(sizes.shape[0] == n > 0 and first.shape[0] == second.shape[0])
    for i in range(n):
        require(0 <= leaders[i] <= i)
    for i in range(first.shape[0]):
        require(0 <= first[i] < n and 0 <= second[i] < n)
    with nogil:
        for i in range(first.shape[0]):
            a, b = leader_of(first[i], &leaders[0]), leader_of(second[i], &leaders[0])
            if a != b and sizes[a] + sizes[b] <= 1:
                leaders[max(a, b)] = min(a, b)
                sizes[min(a, b)] = sizes[a] + sizes[b]
        for i in range(n):
            leaders[i] = leaders[leaders[i]]
