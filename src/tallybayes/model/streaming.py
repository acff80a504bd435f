"""Count a stream batch by batch, in the memory of one batch and a few tallies."""

from ..inputs.rows import Rows
from .backlog import BATCH_CELLS
from .counting import count
from .merging import merge_tallies
from .settings import Settings
from .tally import Tally


class RunningTally:
    """Nothing that later rows could mend is refused, and the tally it starts from never changes."""

    def __init__(self, earlier: Tally | None, n_threads: int | None) -> None:
        self.total, self.n_threads = earlier, n_threads
        self.waiting: list[Tally] = []
        self.n_cells = 0

    def add(self, settings: Settings, rows: Rows, is_all_data: bool) -> None:
        batch = count(settings, rows, self.n_threads, is_all_data=is_all_data, earlier=self.total)
        if self.total is None:
            self.total = batch
            return
        self.waiting.append(batch)
        self.n_cells += batch.n_cells + BATCH_CELLS
        # A merge costs as much as the total, so batches wait until together they cost that too.
        if self.n_cells >= self.total.n_cells or not self.total.has_all_kinds:
            self.merged()

    def merged(self) -> Tally:
        assert self.total
        if self.waiting:
            self.total = merge_tallies([self.total, *self.waiting], self.waiting[-1].settings)
            self.waiting, self.n_cells = [], 0
        return self.total
