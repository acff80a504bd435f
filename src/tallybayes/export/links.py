"""Write `AutoNB`'s model down as a `Formula`: a table for each link of its network."""

import numpy as np

from ..arrays import Positions
from ..auto.state import AutoModel
from ..auto.survey import CATEGORY_KIND, TEXT_KIND
from ..encoders.numbers_or_times import UNDECIDED
from ..kernels.network.level_columns import UNKNOWN
from ..kernels.network.tables import Links
from ..model.kinds import IGNORE, declared_kinds
from .formula import NUMBERS, TEXT, Formula, Key, Table, labels_of, refuse_text_column
from .readings import held_by, read_levels


def _held_by_kinds(model: AutoModel) -> dict[int, str]:
    """Of a column that it dropped, the model knows only the kind, so this is the likeliest."""
    declared = declared_kinds(model.settings, model.n_columns, model.names)

    def is_text(column: int, kind: str | None) -> bool:
        if kind == CATEGORY_KIND:
            return bool(model.names) or column not in declared
        return kind == TEXT_KIND

    return {
        column: TEXT if is_text(column, kind) else NUMBERS
        for column, kind in enumerate(model.kinds)
        if kind != IGNORE
    }


def _own_planes(model: AutoModel, formula: Formula) -> dict[int, Positions]:
    """By column, the level in its plane for each of the formula's. The plane's size is unseen."""
    planes = {}
    for encoder in model.network.columns.encoders:
        # Even where no level is left, a missing cell differs from an unseen one.
        formula.holds |= {c: held for c, held in held_by(encoder).items() if held != UNDECIDED}
        for place, levels in read_levels(encoder, formula):
            planes[int(encoder.columns[place])] = np.append(1 + levels, 0)
    return planes


def _table(sizes: Positions, keys: list[Key], cells: np.ndarray) -> Table:
    """`cells` are one link's. A key equal to its plane's size stands for an unknown level."""
    child, *parents = (max(key.groups or ()) + 1 for key in keys)
    # The kernel knows which context stands in where a parent is unknown.
    planes = np.indices([1, *parents], dtype=np.uint16).reshape(len(keys), -1)
    contexts = (Links(sizes, np.arange(len(keys))[None]).cells(planes)[0] - 1) // sizes[0]
    known = cells[1:].reshape(-1, sizes[0], cells.shape[1])
    scores = np.pad(known.astype(np.float64), [(0, 0), (0, 1), (0, 0)])[contexts, :child]
    scores, pages = np.unique(scores, axis=0, return_inverse=True)
    return Table(keys[0], scores, tuple(keys[1:]), pages.reshape(parents))


def formula_of_links(model: AutoModel, n_threads: int | None) -> Formula:
    network, starts = model.network, model.network.links.starts
    labels, holds = labels_of(model.classes), _held_by_kinds(model)
    formula = Formula(labels, model.scoring_prior(), False, model.n_columns, model.names, holds)
    for column in model.texts:
        refuse_text_column(formula.describe(column))
    own_planes = _own_planes(model, formula)

    def key(plane: int) -> Key:
        column = int(network.columns.positions[network.sources[plane]])
        levels = np.concatenate([network.plane_levels(plane), [UNKNOWN]])[own_planes[column]]
        return Key(column, tuple(np.minimum(levels, network.sizes[plane]).tolist()))

    cells = model.table(n_threads)[: starts[-1] * len(labels)].reshape(-1, len(labels))
    for link in model.weighted_links.tolist():
        planes = network.axes[link][network.axes[link] >= 0]
        own = cells[starts[link] : starts[link + 1]]
        formula.add_table(_table(network.sizes[planes], list(map(key, planes.tolist())), own))
    return formula
