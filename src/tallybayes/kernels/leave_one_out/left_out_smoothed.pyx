"""Leave-one-out for Gaussians with `var_smoothing`, at the cost of a few without it.

A row changes the epsilon that is added to every variance, but seldom by more than a hundredth.
Within that, its scores are a polynomial through those at a few fixed epsilons, up to rounding.
"""

from cpython.object cimport PyObject
from libc.string cimport memset

from ..scoring.accumulation cimport Scores
from ..reading.blocks cimport AT_NODE, Entries, Reader, Workspace
from ..common.checks cimport require
from .left_out_moments cimport LeftOutMoments, LeftOutSmoothedMoments
from ..scoring.terms cimport Batch, Term
from ..common.vector cimport intp

cdef enum:
    N_NODES = 6
    # With fewer, dense rows cost less the exact way.
    MANY_CLASSES = 10


cdef class LeftOutInterpolated(Term):
    """`parts` has a term for each fixed epsilon, in rising order. Rows beyond those, or heavier
    than `heaviest`, go to `exact`. Other rows leave the largest variance among the `candidates`."""

    cdef readonly tuple parts
    cdef LeftOutSmoothedMoments exact
    cdef PyObject* terms[N_NODES]
    cdef double nodes[N_NODES]
    cdef double heaviest

    def __init__(self, LeftOutSmoothedMoments exact not None, parts, candidates, double heaviest):
        self.exact, self.parts, self.heaviest = exact, tuple(parts), heaviest
        self.decoder = exact.decoder
        self.n_classes, self.n_columns = exact.n_classes, exact.n_columns
        require(len(self.parts) == N_NODES and len(candidates) == self.n_columns)
        cdef intp k
        cdef LeftOutMoments part
        for k in range(N_NODES):
            part = <LeftOutMoments?>self.parts[k]
            require((part.n_classes, part.n_columns) == (self.n_classes, self.n_columns))
            self.terms[k], self.nodes[k] = <PyObject*>part, part.epsilon
        self.always = candidates.nonzero()[0].astype("int32")

    cdef bint share_out(
        self, Reader X, const Batch* batch, intp row, double* shares, Workspace work
    ) except -1 nogil:
        """Lagrange's weight for each node. Returns False for a row that needs the exact way."""
        cdef Entries cells
        cdef double weight = batch.weights[row] if batch.weights else 1.0
        cdef intp k, other
        if X.sparse:
            self.read_entries(X, row, &cells, work)
        else:
            X.read_row(row, &cells, work)
        cdef double epsilon = self.exact.epsilon_without(&cells, weight)
        if weight > self.heaviest or not self.nodes[0] <= epsilon <= self.nodes[N_NODES - 1]:
            return False
        for k in range(N_NODES):
            shares[k] = 1
            for other in range(N_NODES):
                if other != k:
                    shares[k] *= (epsilon - self.nodes[other]) / (self.nodes[k] - self.nodes[other])
        return True

    cdef int add(self, Reader X, const Batch* batch, Scores scores, Workspace work) except -1 nogil:
        if not batch.labels or not (X.sparse or self.n_classes >= MANY_CLASSES):
            return self.exact.add(X, batch, scores, work)
        cdef intp i, k, c, size = (batch.n + 4) * scores.pitch
        cdef double* at_node = <double*>work.reserve(AT_NODE, 8 * (size + batch.n * N_NODES))
        cdef double* shares = at_node + size
        cdef Batch one = batch[0]
        for i in range(batch.n):
            if not self.share_out(X, batch, batch.start + i, shares + i * N_NODES, work):
                memset(shares + i * N_NODES, 0, N_NODES * sizeof(double))
                memset(at_node, 0, 4 * scores.pitch * sizeof(double))
                one.start, one.n = batch.start + i, 1
                self.exact.add(X, &one, Scores(at_node, scores.pitch), work)
                for c in range(self.n_classes):
                    scores.rows[i * scores.pitch + c] += at_node[c]
        for k in range(N_NODES):
            memset(at_node, 0, size * sizeof(double))
            (<Term>self.terms[k]).add(X, batch, Scores(at_node, scores.pitch), work)
            for i in range(batch.n):
                for c in range(self.n_classes if shares[i * N_NODES + k] else 0):
                    scores.rows[i * scores.pitch + c] += (
                        shares[i * N_NODES + k] * at_node[i * scores.pitch + c]
                    )
        return 0
