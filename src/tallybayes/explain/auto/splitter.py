"""A feature's contribution is that of the links whose child it is, or of its text model."""

import functools

import numpy as np

from ...arrays import Codes, Reals
from ...auto.state import TEXT_WORK, AutoModel
from ...auto.texts import column_texts
from ...inputs import Input
from ...kernels.scoring.odds import add_cell_odds
from ...threads import plan
from ..contributions import Compressed, Splitter, by_way_of_dense

# The links' cells and the result of a step stay in cache.
STEP_CELLS = 2**16
# Fewer rows would not repay a step's calls, however wide they are.
FEWEST_STEP_ROWS = 128


class LinkSplitter(Splitter):
    def __init__(self, model: AutoModel, n_threads: int | None) -> None:
        self.classes, self.log_prior, self.score = model.classes, model.scoring_prior(), model.score
        self.model, self.table = model, model.table(n_threads)
        self.encoders = model.network.columns.encoders
        self.targets = np.where(model.weights != 0, model.network.features[:, 0], -1)

    def row_work(self, data: Input) -> int:
        return 4 * len(self.targets) + data.n_columns + TEXT_WORK * len(self.model.texts)

    def rows_to_convert(self, data: Input) -> int | None:
        # Planes are dense, whatever X is.
        most = max(plan.STEP_CELLS // 4 // (len(self.targets) + data.n_columns), FEWEST_STEP_ROWS)
        return min(super().rows_to_convert(data) or most, most)

    def write_rows(self, batch: Input, pairs: Codes, priors: Reals, out: Reals) -> None:
        network, n_classes = self.model.network, len(self.classes)
        planes = network.planes(batch, self.model.settings.owner)
        n_rows = max(STEP_CELLS // (len(self.targets) + batch.n_columns), FEWEST_STEP_ROWS)
        for rows in (slice(*step) for step in plan.ranges(batch.n_rows, n_rows)):
            cells = network.links.cells(planes[:, rows])
            out[rows] = 0
            add_cell_odds(cells, self.targets, self.table, n_classes, pairs[rows], out[rows])
        for column, text in self.model.texts.items():
            scores = np.take_along_axis(text.scores(column_texts(batch, column), 1), pairs, axis=1)
            out[:, column] = scores[:, 0] - scores[:, 1]

    def sparse_rows(self, batch: Input, pairs: Codes, priors: Reals) -> Compressed:
        write = functools.partial(self.write_rows, batch, pairs, priors)
        return by_way_of_dense(batch, np.sort(self.model.network.columns.positions), write)
