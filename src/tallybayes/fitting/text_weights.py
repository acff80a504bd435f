"""Learn how much each part of the score is worth, from rows scored without themselves."""

import numpy as np
import scipy.sparse

from ..arrays import Positions, Reals
from ..inputs.labels import require_weight
from ..inputs.rows import Rows
from ..inputs.texts import column_texts
from ..kernels.reading.distinct import number_values
from ..kernels.text.texts import Texts
from ..kernels.text.token_scores import WEIGHTS_SHAPE
from ..kernels.text.tokeniser import Tokeniser
from ..model.settings import Settings
from ..model.tally import Tally, count_classes
from ..model.weighting import Weighting
from ..parts.text.counting import by_class, count_tokens
from ..parts.text.part import DEFAULT_WEIGHTS, TextPart
from ..threads import parallel_map, plan
from .loss import LogLoss

# The sample has at most this many rows, bytes of text, and rows times classes.
MAX_ROWS, MAX_BYTES, MAX_CELLS = 6000, 2**21, 2**17
# This many rows are taken whatever they cost.
MIN_ROWS = 200
SPANS_PER_BLOCK = 6
# With less text, waking a thread costs more than it saves.
FEW_BYTES = 2**12
# Mixtures of parts that vary less than this, against a part's mean variance, are not magnified.
MIN_VARIANCE = 0.01


def fit_texts(settings: Settings, rows: Rows, n_threads: int | None) -> Tally:
    rows = rows._replace(weights=np.ones(len(rows.codes)) if rows.weights is None else rows.weights)
    require_weight(rows.weights.any())
    own, texts = settings.parts["text"], column_texts(rows.data, 0)
    counts, fingerprints = count_tokens(texts, rows, own.wanted, own.max_tokens, n_threads)
    part = TextPart(own, 0, counts)
    weights, offsets = learn_weights(rows, part, fingerprints, n_threads)
    weighting = Weighting((weights.ravel(),), offsets)
    return Tally(settings, rows.classes, count_classes(rows, n_threads), (part,), weighting)


def learn_weights(
    rows: Rows, part: TextPart, fingerprints: np.ndarray, n_threads: int | None
) -> tuple[Reals, Reals]:
    """The weights, and each class's offset to its log prior."""
    weights, offsets = DEFAULT_WEIGHTS.reshape(WEIGHTS_SHAPE).copy(), np.zeros(rows.n_classes)
    wanted = part.settings.wanted
    groups, _ = number_values(fingerprints)
    sample, row_weights = _sample(rows, groups)
    copies = scipy.sparse.csr_array(
        (rows.weights, (groups, rows.codes)), (groups.max() + 1, rows.n_classes)
    )
    copies.sum_duplicates()  # SciPy 1.13.0 leaves that out
    parts = left_out_parts(rows.data.texts, sample, copies[groups[sample]], part, n_threads)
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


def _sample(rows: Rows, groups: np.ndarray) -> tuple[Positions, Reals]:
    """Rows spread evenly over the classes, and their weights. Copies in one class become one."""
    order = by_class(rows.codes, rows.weights)
    affordable = MAX_BYTES * len(rows.codes) // (rows.data.texts.n_bytes + 1)
    n_rows = max(min(MAX_ROWS, affordable, MAX_CELLS // rows.n_classes), MIN_ROWS)
    if len(order) > n_rows:
        order = order[(2 * np.arange(n_rows) + 1) * len(order) // (2 * n_rows)]
    numbers, firsts = number_values(groups[order] * np.int64(rows.n_classes) + rows.codes[order])
    return order[firsts], np.bincount(numbers, rows.weights[order]).astype(np.float64)


def left_out_parts(
    texts: Texts,
    sample: Positions,
    copies: scipy.sparse.csr_array,
    part: TextPart,
    n_threads: int | None,
) -> Reals:
    """(parts of the wanted blocks, sample, classes). `copies` is what leaves each class."""
    counts, wanted = part.counts, part.settings.wanted
    scorer, blocks = part.scorer(DEFAULT_WEIGHTS), np.flatnonzero(wanted).tolist()
    parts = np.empty((len(blocks), 6, len(sample), counts.n_classes))

    def score_span(task: tuple[int, slice]) -> None:
        block, span = task
        tokeniser = Tokeniser([other == block for other in range(len(wanted))])
        values, numbers, bounds = tokeniser.bags_of(
            texts, sample[span], counts.vocabulary, block, grow=False, weighed=True
        )
        shape = len(bounds) - 1, counts.vocabulary.sizes[block]
        bags = scipy.sparse.csr_matrix((values, numbers, bounds), shape)
        scores = scorer.left_out(block, bags.tocsc(), copies[span])
        parts[blocks.index(block), :, span] = scores.transpose(2, 0, 1)

    cuts = plan.text_spans(texts.sizes()[sample], SPANS_PER_BLOCK)
    tasks = [(block, span) for block in blocks[::-1] for span in cuts]
    parallel_map(score_span, tasks, n_threads if texts.n_bytes > FEW_BYTES else 1)
    return parts.reshape(-1, len(sample), counts.n_classes)
