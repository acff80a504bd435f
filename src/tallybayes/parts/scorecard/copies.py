"""How often each row was given. Copies would make every accident look like a bin."""

import numpy as np

from ...inputs.sampling import Sample, draw
from ...kernels.reading.blocks import Reader
from ..network.likeness import LevelLikeness
from ..network.network import LevelColumns, Network
from ..network.table_counts import TableCounts
from ..patterns import Patterns

# Copies are sought among about so many rows. They matter most where there are no more.
SEARCHED_ROWS = 2**12
# Copies are sought of at most so many of those.
CHECKED_ROWS = 2**8


def mean_copies(network: Network, readers: list[Reader], sample: Sample, owner: str) -> float:
    """The number of rows for each independent one, with near copies counted as copies.

    `readers` have the drawn rows.
    """
    if not network.n_fine:
        return 1.0
    chosen, stand_for = draw(sample.drawn.codes, sample.sizes, SEARCHED_ROWS)
    codes, weights = sample.drawn.codes[chosen], sample.sizes[chosen]
    fine, coarse = network.room_for(len(sample.chosen))
    network.columns.write(readers, fine, sample.rows.data, owner, sample.chosen)
    levels = LevelColumns(fine.take(chosen, axis=1), coarse.take(chosen, axis=1))
    counts = TableCounts.empty(network, 2)
    counts.add(levels, codes, weights, 1)
    patterns = Patterns([LevelLikeness(levels.fine, *counts.by_level())], weights, weights.sum())
    # By fingerprint, so that the order of the rows has no say.
    checked = np.argsort(patterns.fingerprints)[:: -(-len(chosen) // CHECKED_ROWS)]
    own = patterns.of_rows[checked].astype(np.intp)
    found = patterns.multiplicities(own, patterns.look_alikes(own), codes) - 1
    # Each copy that was drawn stands for others.
    times = 1 + found * (stand_for * sample.stand_for[chosen])[checked].clip(1)
    return max(1 / float(np.average(1 / times, weights=weights[checked])), 1.0)
