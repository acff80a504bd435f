"""Fit in three steps: learn the network from a sample, count all rows, and learn the weights."""

from typing import NamedTuple

import numpy as np

from ..arrays import Positions, Reals
from ..inputs.labels import require_weight
from ..inputs.rows import Rows
from ..kernels.counting.grouping import class_weights
from ..kernels.reading.blocks import Reader
from ..kernels.text.token_counts import TokenCounts
from ..text.state import TextModel
from ..text.weighting import plain_weights
from .columns import new_planes
from .counting import LinkCounts, count_links, count_texts
from .network import Network
from .row_numbers import row_numbers
from .sample import Lookout, Sample, draw, row_sizes, sample_size
from .state import AutoModel, AutoSettings
from .structure import learn_network
from .survey import survey
from .texts import added, digests, text_settings
from .weighting import learn_weights

MAX_SPARSE_COLUMNS = 2**13
# Row numbers are dropped if they hide copies that make up this share of the rows.
MIN_HIDDEN_COPIES = 0.05


class Draft(NamedTuple):
    """What the sample has settled."""

    kinds: list[str | None]
    network: Network
    link_groups: Positions
    text_columns: list[int]
    sample: Sample
    # The columns' levels in the sample's groups.
    planes: np.ndarray


class Census(NamedTuple):
    """What is counted on all rows."""

    links: LinkCounts
    texts: dict[int, TokenCounts]
    class_count: Reals
    # To tell copies, if the sample is not all rows: the classes' sizes and the `Lookout`'s sums.
    class_sizes: Reals | None = None
    sightings: Reals | None = None

    def plus(self, other: Census) -> Census:
        links = self.links.plus(
            other.links, self.links.network.columns.category_room(len(self.class_count))
        )
        texts = {column: added(terms, other.texts[column]) for column, terms in self.texts.items()}
        sums = (ours + theirs for ours, theirs in zip(self[2:], other[2:], strict=True))  # type: ignore[operator]
        return Census(links, texts, *sums)


def fit(settings: AutoSettings, rows: Rows, n_threads: int | None) -> AutoModel:
    chosen, stand_for = draw(rows.codes, rows.weights, sample_size(rows.data.n_columns))
    draft = make_draft(settings, rows, chosen, stand_for, n_threads)
    if (stand_for > 1).any():
        arguments = draft.network, draft.text_columns, draft.sample.lookout(), settings.owner
        census = take_census(*arguments, rows, n_threads)
    else:
        census = census_of_sample(draft, n_threads)
    return finish(settings, draft, census, n_threads)


def make_draft(
    settings: AutoSettings, rows: Rows, chosen: Positions, stand_for: Reals, n_threads: int | None
) -> Draft:
    if rows.data.sparse and rows.data.n_columns > MAX_SPARSE_COLUMNS:
        raise ValueError(
            f"X is sparse and has {rows.data.n_columns:,} columns, but AutoNB visits every cell "
            f"and takes at most {MAX_SPARSE_COLUMNS:,}. Use MultinomialNB for counts of words, "
            "or TextNB on the raw text."
        )
    require_weight(len(chosen))
    drawn = rows if len(chosen) == rows.data.n_rows else rows.take(chosen)
    kinds, columns, readers, text_columns = survey(settings, rows, chosen, drawn, n_threads)
    planes = new_planes(len(columns.sizes), len(chosen))
    columns.write(readers, planes, rows.data, settings.owner, chosen)
    texts = [digests(drawn.data, column) for column in text_columns]
    sample = Sample(drawn, stand_for, readers, texts)
    if readers and (hiding := row_numbers(columns, readers[0], planes, drawn)).any():
        fewer = columns.select(~hiding)
        without = Sample(drawn, stand_for, fewer.read(drawn.data), texts)
        # A sample shows only the copies that it has drawn twice.
        revealed = (sample.independent_share - without.independent_share) * stand_for.mean()
        if revealed > MIN_HIDDEN_COPIES:
            columns, sample, planes = fewer, without, planes[~hiding]
    planes = planes.take(sample.rows, axis=1)
    network, groups = learn_network(columns, planes, sample, settings.max_parents, n_threads)
    return Draft(kinds, network, groups, text_columns, sample, planes)


def census_of_sample(draft: Draft, n_threads: int | None) -> Census:
    network, sample, n_classes = draft.network, draft.sample, len(draft.sample.drawn.classes)
    links = LinkCounts.empty(network, n_classes)
    links.add_planes(network.with_views(draft.planes), sample.codes, sample.weights, n_threads)
    texts = {column: count_texts(sample.drawn, column, n_threads) for column in draft.text_columns}
    return Census(links, texts, class_weights(sample.codes, sample.weights, n_classes))


def take_census(
    network: Network,
    text_columns: list[int],
    lookout: Lookout,
    owner: str,
    rows: Rows,
    n_threads: int | None,
) -> Census:
    def watch(readers: list[Reader], span: Rows) -> Reals:
        return lookout.sightings(readers + [digests(span.data, k) for k in text_columns], span)

    room = network.columns.category_room(len(rows.classes))
    links, sightings = count_links(network, rows, room, owner, n_threads, watch)
    texts = {column: count_texts(rows, column, n_threads) for column in text_columns}
    class_count = sizes = class_weights(rows.codes, rows.weights, len(rows.classes))
    if rows.weights is not None:
        sizes = class_weights(rows.codes, row_sizes(rows.weights), len(sizes))
    return Census(links, texts, class_count, sizes, sightings)


def finish(
    settings: AutoSettings, draft: Draft, census: Census, n_threads: int | None
) -> AutoModel:
    sample, (data, classes, _, _) = draft.sample, draft.sample.drawn
    leaving = sample.leaving
    if census.sightings is not None and census.class_sizes is not None:
        leaving = sample.leaving_of_all(census.sightings, census.class_sizes)
    counted = census.links, draft.link_groups, census.texts
    found = learn_weights(*counted, sample, draft.planes, leaving, n_threads)
    counts, kept = census.links.reduced(found.links > 0)
    of_text, none = text_settings(settings.owner, len(classes)), np.zeros(len(classes))
    texts = {
        column: TextModel(of_text, classes, terms, plain_weights(tuple(weights)), none)
        for (column, terms), weights in zip(census.texts.items(), found.texts, strict=True)
        if weights.any()
    }
    learned = counts, found.links[kept], texts, found.offsets, found.unit
    model = AutoModel(settings, classes, census.class_count, data.names, draft.kinds, *learned)
    model.check_prior()
    return model
