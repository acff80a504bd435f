"""Learn how much each part of the score is worth, from rows scored without themselves."""

import numpy as np
import scipy.sparse

from ..arrays import Positions, Reals, frozen
from ..kernels.reading.distinct import number_values
from ..kernels.text.token_counts import TokenCounts
from ..kernels.text.token_scores import ALPHAS, WEIGHTS_SHAPE, TextScorer
from ..kernels.text.tokeniser import Tokeniser
from ..model.weights import LogLoss
from ..threads import parallel_map, plan
from .blocks import Wanted
from .term_counting import TextRows

# The sample has at most this many rows, bytes of text, and rows times classes.
MAX_ROWS, MAX_BYTES, MAX_CELLS = 6000, 2**21, 2**17
# This many rows are taken whatever they cost.
MIN_ROWS = 200
SPANS_PER_BLOCK = 6
# With less text, waking a thread costs more than it saves.
FEW_BYTES = 2**12
# Mixtures of parts that vary less than this, against a part's mean variance, are not magnified.
MIN_VARIANCE = 0.01


def plain_weights(by_block: tuple[float, float, float]) -> Reals:
    """Weights for the one part that has unevenness and an alpha of 1."""
    weights = np.zeros(WEIGHTS_SHAPE)
    weights[:, 1, ALPHAS.index(1)] = by_block
    return frozen(weights)


DEFAULT_WEIGHTS = plain_weights((1.5, 1.0, 0.7))


def learn_weights(
    rows: TextRows,
    counts: TokenCounts,
    fingerprints: np.ndarray,
    wanted: Wanted,
    n_threads: int | None,
) -> tuple[Reals, Reals]:
    """The weights, and each class's offset to its log prior."""
    weights, offsets = DEFAULT_WEIGHTS.copy(), np.zeros(rows.n_classes)
    groups, _ = number_values(fingerprints)
    sample, row_weights = _sample(rows, groups)
    copies = scipy.sparse.csr_array(
        (rows.weights, (groups, rows.codes)), (groups.max() + 1, rows.n_classes)
    )
    copies.sum_duplicates()  # SciPy 1.13.0 leaves that out
    parts = left_out_parts(rows, sample, copies[groups[sample]], counts, wanted, n_threads)
    # A text with no known term gets the prior, whatever the weights are.
    is_known = parts.any(axis=(0, 2))
    classes, codes = np.unique(rows.codes[sample[is_known]], return_inverse=True)
    if len(classes) < 2:
        return weights, offsets
    parts = parts.compress(is_known, axis=1).take(classes, axis=2)
    row_weights = row_weights[is_known] / row_weights[is_known].sum()
    parts -= parts.mean(axis=2, keepdims=True)
    # The parts are nearly collinear. Their uncorrelated mixtures are fitted in a few steps.
    flat = parts.reshape(len(parts), -1)
    spread = np.einsum("ir,jr->ij", flat, flat) / flat.shape[1]
    variances, axes = np.linalg.eigh(spread)
    scales = np.sqrt(np.maximum(variances, 0) + MIN_VARIANCE * (variances.mean() + 1))
    mixtures = np.einsum("ki,krc->irc", axes / scales, parts)
    start = weights[list(wanted)].ravel() @ axes * scales
    mixtures, labels = np.ascontiguousarray(mixtures), codes.astype(np.int32)
    loss = LogLoss(mixtures, labels, row_weights, len(codes), n_threads)
    found, intercepts = loss.minimise_signed(start)
    weights[list(wanted)] = (axes @ (found / scales)).reshape(-1, *WEIGHTS_SHAPE[1:])
    # Only what the intercepts add to the rows' own prior is kept, so another prior can replace it.
    extra = intercepts - np.log(np.maximum(np.bincount(codes, row_weights), 1e-300))
    offsets[classes] = extra - extra.mean()
    return weights, offsets


def _sample(rows: TextRows, groups: np.ndarray) -> tuple[Positions, Reals]:
    """Rows spread evenly over the classes, and their weights. Copies in one class become one."""
    order = rows.by_class()
    affordable = MAX_BYTES * len(rows.texts) // (rows.texts.n_bytes + 1)
    n_rows = max(min(MAX_ROWS, affordable, MAX_CELLS // rows.n_classes), MIN_ROWS)
    if len(order) > n_rows:
        order = order[(2 * np.arange(n_rows) + 1) * len(order) // (2 * n_rows)]
    numbers, firsts = number_values(groups[order] * np.int64(rows.n_classes) + rows.codes[order])
    return order[firsts], np.bincount(numbers, rows.weights[order]).astype(np.float64)


def left_out_parts(
    rows: TextRows,
    sample: Positions,
    copies: scipy.sparse.csr_array,
    counts: TokenCounts,
    wanted: Wanted,
    n_threads: int | None,
) -> Reals:
    """(parts of the wanted blocks, sample, classes). `copies` is what leaves each class."""
    scorer, blocks = TextScorer(counts, wanted, DEFAULT_WEIGHTS), np.flatnonzero(wanted).tolist()
    parts = np.empty((len(blocks), DEFAULT_WEIGHTS[0].size, len(sample), rows.n_classes))

    def score_span(task: tuple[int, slice]) -> None:
        block, span = task
        tokeniser = Tokeniser([other == block for other in range(len(wanted))])
        values, numbers, bounds = tokeniser.bags_of(
            rows.texts, sample[span], counts.vocabulary, block, grow=False, weighed=True
        )
        shape = len(bounds) - 1, counts.vocabulary.sizes[block]
        bags = scipy.sparse.csr_matrix((values, numbers, bounds), shape)
        scores = scorer.left_out(block, bags.tocsc(), copies[span])
        parts[blocks.index(block), :, span] = scores.transpose(2, 0, 1)

    cuts = plan.text_spans(rows.texts.sizes()[sample], SPANS_PER_BLOCK)
    tasks = [(block, span) for block in blocks[::-1] for span in cuts]
    parallel_map(score_span, tasks, n_threads if rows.texts.n_bytes > FEW_BYTES else 1)
    return parts.reshape(-1, len(sample), rows.n_classes)
