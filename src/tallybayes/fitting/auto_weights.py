"""Learn a weight for each term, from rows of the sample that are scored without themselves."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from ..arrays import Codes, Positions, Reals
from ..inputs.sampling import draw
from ..inputs.texts import column_texts
from ..kernels.text.token_scores import WEIGHTS_SHAPE
from ..parts.network.network import LevelColumns
from ..parts.network.part import NetworkPart
from ..parts.text.part import TextPart, plain_weights
from ..threads import parallel_map, plan
from .loss import Coefficients, LogLoss
from .sample import Sample
from .text_weights import left_out_parts

# Terms times classes: with more, neighbouring links share a weight. And that times the rows.
ROW_CELLS, LOSS_CELLS = 2**17, 2**26
# A block of rows has at most this many cells of terms, so that it is read from memory once a pass.
BLOCK_CELLS = 2**17
# The rows that a weight needs, beside those that the intercepts do.
ROWS_PER_TERM, FEWEST_ROWS = 50, 2048
N_BLOCKS = WEIGHTS_SHAPE[0]
# How hard a group's weight is pulled to 0, and a term's to its group's: more if terms are many.
GROUP_PULL, PULL, PULL_PER_TERM = 0.1, 5, 100
# A term has no weight if less than this share of rows have a level that other rows know.
MIN_KNOWN = 0.05
# In fewer rows than this, leave-one-out may well miss real evidence, so each column keeps a say.
FEW_ROWS, LEAST_SAY = 100, 0.4
# The nats that a group of terms gains by luck.
LUCKY_GAIN = 1.5
# A term must earn this many standard errors times the root of the terms a row, and at most one.
DOUBT = 1.5


class Weights(NamedTuple):
    # By link; (columns of text, blocks); and by class, for the log prior.
    links: Reals
    texts: Reals
    offsets: Reals
    # The weight of one independent row, in which smoothing is measured.
    unit: float


def learn_weights(
    part: NetworkPart,
    groups: Positions,
    texts: list[TextPart],
    sample: Sample,
    planes: np.ndarray,
    leaving: Reals,
    n_threads: int | None,
) -> Weights:
    """`groups` are the links'. `planes` and `leaving` are for the sample's groups of rows."""
    counts = part.counts
    network, n_classes = counts.network, counts.cells.shape[1]
    unit = float(sample.stands_for.sum() / (sample.stands_for / leaving).sum())
    if n_classes < 2 or not (len(groups) or texts):
        none = np.zeros(len(groups)), np.zeros((len(texts), N_BLOCKS)), np.zeros(n_classes)
        return Weights(*none, unit)
    slots, groups = _slots(groups, ROW_CELLS // n_classes)
    n_slots = len(groups)
    groups = np.append(groups, groups.max(initial=-1) + 1 + np.arange(N_BLOCKS * len(texts)))
    n_rows = min(FEWEST_ROWS + ROWS_PER_TERM * len(groups), LOSS_CELLS // len(groups) // n_classes)
    rows, stand_for = draw(sample.codes, sample.stands_for, max(n_rows, 16))
    n_independent = (sample.weights / np.minimum(leaving, sample.weights))[rows].sum()
    block = min(BLOCK_CELLS // (len(groups) * (n_classes - 1)), 256, len(rows) + 15)
    block = max(block // 16 * 16, 16)
    # The last block is filled up with rows of no weight.
    row_weights = np.append(sample.stands_for[rows] * stand_for, np.zeros(-len(rows) % block))
    rows = np.resize(rows, len(row_weights))
    codes, leaving = sample.codes[rows], leaving[rows]
    terms = np.zeros((len(rows) // block, len(groups), block, n_classes - 1), np.float32)
    planes = network.with_coarse(planes.take(rows, axis=1))
    part.row_weight = unit
    add_left_out_links(part, planes, codes, leaving, slots, terms, n_threads)
    for number, text in enumerate(texts):
        parts = _left_out_blocks(sample, text, rows, leaving, n_threads)
        parts = (parts[..., :-1] - parts[..., -1:]).reshape(N_BLOCKS, len(terms), block, -1)
        terms[:, n_slots + N_BLOCKS * number :][:, :N_BLOCKS] = parts.swapaxes(0, 1)
    # Nothing can speak against such a term, so it would keep the weight of its group.
    is_mute = np.flatnonzero((terms[:8, :n_slots, :, 0] != 0).mean(axis=(0, 2)) < MIN_KNOWN)
    terms[:, is_mute] = 0
    found, offsets = _fit(terms, groups, codes, row_weights, n_independent, n_threads)
    if network.n_fine:
        own = found[: slots[network.n_fine - 1] + 1]
        np.maximum(own, LEAST_SAY * (1 - n_independent / FEW_ROWS) / network.n_fine**0.5, out=own)
    found[is_mute] = 0
    is_used = np.append(counts.cells[: network.starts[network.n_fine]].any(axis=1), 0)
    is_varied = np.add.reduceat(is_used, network.starts[: network.n_fine + 1]) > 1
    by_link = found[slots] * is_varied[network.sources[network.axes[:, 0]]]
    return Weights(by_link, found[n_slots:].reshape(-1, N_BLOCKS), offsets, unit)


def _slots(groups: Positions, n_wanted: int) -> tuple[Positions, Positions]:
    """Each link's place among the weights, and each weight's group."""
    runs = np.arange(len(groups)) * min(n_wanted / max(len(groups), 1), 1) // 1
    is_first = (np.diff(groups, prepend=-1) != 0) | (np.diff(runs, prepend=-1) != 0)
    return is_first.cumsum() - 1, groups[is_first]


def add_left_out_links(
    part: NetworkPart,
    planes: LevelColumns,
    codes: Codes,
    leaving: Reals,
    slots: Positions,
    terms: np.ndarray,
    n_threads: int | None,
) -> None:
    kernel, n_links = part.table_scores(n_threads), len(slots)
    shares = plan.even_ranges(n_links, plan.n_tasks(2 * terms.size + part.n_cells))
    # Links that share a slot must share a task.
    cuts = [slots.searchsorted(slots[k]) if k else 0 for k, _ in shares]
    parallel_map(
        lambda tile: kernel.add_left_out(*planes, codes, leaving, slots, terms, *tile),
        list(zip(cuts, [*cuts[1:], n_links], strict=True)),
        n_threads,
    )


def _left_out_blocks(
    sample: Sample,
    text: TextPart,
    groups: Positions,
    leaving: Reals,
    n_threads: int | None,
) -> Reals:
    """(blocks, groups, classes)"""
    parts = leaving, sample.codes[groups], np.arange(len(groups) + 1)
    copies = scipy.sparse.csr_array(parts, (len(groups), text.counts.n_classes))
    texts = column_texts(sample.drawn.data, text.column)
    found = left_out_parts(texts, sample.rows[groups], copies, text, n_threads)
    return found[np.flatnonzero(plain_weights((1, 1, 1)))]


def _fit(
    terms: np.ndarray,
    groups: Positions,
    codes: Codes,
    row_weights: Reals,
    n_rows: float,
    n_threads: int | None,
) -> tuple[Reals, Reals]:
    """First a weight for each group, and then one for each term, pulled towards its group's."""
    bounds = groups.searchsorted(np.arange(groups[-1] + 2))
    sums = np.stack([part.sum(axis=1) for part in np.split(terms, bounds[1:-1], axis=1)], axis=1)
    loss = LogLoss(sums, codes, row_weights, n_rows, n_threads)
    none = Coefficients(np.zeros(len(bounds) - 1), loss.log_shares)
    by_group = loss.minimise_nonnegative(none, GROUP_PULL, 0)
    # Only the part of the gain that luck does not explain is believed.
    gain = n_rows * (loss.mean(none) - loss.mean(by_group))
    luck = LUCKY_GAIN * np.count_nonzero(by_group.weights) ** 0.5
    trust = 1 - luck / gain if gain > luck else 0.0
    intercept = trust * by_group.intercept + (1 - trust) * none.intercept
    loss, crowding = LogLoss(terms, codes, row_weights, n_rows, n_threads), len(groups) / n_rows
    found = loss.minimise_nonnegative(
        Coefficients(trust * by_group.weights[groups], intercept),
        PULL + PULL_PER_TERM * crowding,
        min(DOUBT * crowding**0.5, 1),
    )
    return found.weights, found.intercept - loss.log_shares
