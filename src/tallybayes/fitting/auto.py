"""Fit in three steps: learn the network from a sample, count all rows, and learn the weights."""

import dataclasses
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Positions, Reals
from ..inputs import Input
from ..inputs.labels import require_weight
from ..inputs.rows import Rows
from ..inputs.sampling import draw, row_sizes
from ..inputs.texts import column_strings
from ..inputs.value_types.kinds import IGNORE
from ..kernels.counting.grouping import class_weights
from ..kernels.reading.blocks import Reader, dense_reader
from ..model.settings import Settings
from ..model.tally import Tally
from ..model.weighting import Weighting
from ..parts.network.columns import new_level_columns
from ..parts.network.part import NetworkPart
from ..parts.network.structure import learn_network
from ..parts.network.survey import survey
from ..parts.network.table_counts import TableCounts
from ..parts.text.part import plain_weights
from ..threads import parallel_map, plan
from .auto_weights import learn_weights
from .row_numbers import row_numbers
from .sample import Lookout, Sample, sample_size

MAX_SPARSE_COLUMNS = 2**13
# Row numbers are dropped if they hide copies that make up this share of the rows.
MIN_HIDDEN_COPIES = 0.05


class Draft(NamedTuple):
    """What the sample has settled."""

    settings: Settings
    parts: tuple[Any, ...]
    groups: Positions
    sample: Sample
    fine: np.ndarray


def digests(data: Input, column: int) -> Reader:
    """A number for each text, the same in every process, and 0 for none."""
    encoded = (text.encode(errors="surrogatepass") for text in column_strings(data, column))
    found = b"".join(
        blake2b(text, digest_size=8).digest() if text else bytes(8) for text in encoded
    )
    return dense_reader((np.frombuffer(found, "<u8") >> 11).astype(np.float64)[:, None])


def fit_on_sample(settings: Settings, rows: Rows, n_threads: int | None) -> Tally:
    chosen, stand_for = draw(rows.codes, rows.weights, sample_size(rows.data.n_columns))
    draft = make_draft(settings, rows, chosen, stand_for, n_threads)
    tally = Tally.of_rows(draft.settings, draft.parts, rows, n_threads)
    seen = None
    if (stand_for > 1).any():
        seen = sightings(draft.sample.lookout(), draft.parts, rows, n_threads)
    return finish(draft, tally, seen, n_threads)


def make_draft(
    settings: Settings, rows: Rows, chosen: Positions, stand_for: Reals, n_threads: int | None
) -> Draft:
    if rows.data.sparse and rows.data.n_columns > MAX_SPARSE_COLUMNS:
        raise ValueError(
            f"X is sparse and has {rows.data.n_columns:,} columns, but AutoNB visits every cell "
            f"and takes at most {MAX_SPARSE_COLUMNS:,}. Use MultinomialNB for counts of words, "
            "or TextNB on the raw text."
        )
    require_weight(len(chosen))
    schema, of_network, of_text = settings.schema, *settings.parts.values()
    drawn = rows if len(chosen) == rows.data.n_rows else rows.take(chosen)
    assigned, is_inferred = settings.kinds.assign(rows, {}, is_all_data=True)
    arguments = assigned, is_inferred, rows, chosen, drawn, schema.owner
    columns, readers, empty = survey(*arguments, n_threads)
    kinds = np.full(schema.n_columns, None)
    for kind, own in (assigned | {IGNORE: schema.ignored}).items():
        kinds[own] = kind
    kinds[empty[is_inferred[empty]]] = None
    settings = settings.with_schema(dataclasses.replace(schema, kinds=tuple(kinds.tolist())))
    text_columns = assigned.get("text", np.empty(0, np.intp)).tolist()
    fine = new_level_columns(len(columns.sizes), len(chosen), np.uint32)
    columns.write(readers, fine, rows.data, schema.owner, chosen)
    texts = [digests(drawn.data, column) for column in text_columns]
    sample = Sample(drawn, stand_for, readers, texts)
    if readers and (hiding := row_numbers(columns, readers[0], fine, drawn)).any():
        fewer = columns.select(~hiding)
        without = Sample(drawn, stand_for, fewer.read(drawn.data), texts)
        # A sample shows only the copies that it has drawn twice.
        revealed = (sample.independent_share - without.independent_share) * stand_for.mean()
        if revealed > MIN_HIDDEN_COPIES:
            columns, sample, fine = fewer, without, fine[~hiding]
    fine = fine.take(sample.rows, axis=1)
    evidence = sample.codes, rows.n_classes, sample.weights / sample.leaving
    n_rows = (sample.stands_for / sample.leaving).sum()
    network, groups = learn_network(
        columns, fine, *evidence, n_rows, of_network.max_parents, n_threads
    )
    parts = (
        NetworkPart(of_network, TableCounts.empty(network, 1), 1.0),
        *map(of_text.empty, text_columns),
    )
    return Draft(settings, parts, groups, sample, fine)


def sightings(lookout: Lookout, parts: Any, rows: Rows, n_threads: int | None) -> Any:
    columns = parts[0].network.columns

    def watch(span: plan.Range) -> Reals:
        own = rows.between(*span)
        texts = [digests(own.data, text.column) for text in parts[1:]]
        return lookout.sightings(columns.read(own.data) + texts, own)

    spans = plan.reading_spans(rows.data.n_rows, rows.data.row_cells, rows.data.converted_rows)
    sizes = None if rows.weights is None else row_sizes(rows.weights)
    return sum(parallel_map(watch, spans, n_threads)), class_weights(
        rows.codes, sizes, rows.n_classes
    )


def finish(draft: Draft, tally: Any, seen: Any, n_threads: int | None) -> Tally:
    sample, (network, *texts) = draft.sample, tally.parts
    leaving = sample.leaving if seen is None else sample.leaving_of_all(*seen)
    found = learn_weights(network, draft.groups, texts, sample, draft.fine, leaving, n_threads)
    counts, kept = network.counts.reduced(found.links > 0)
    parts = [NetworkPart(network.settings, counts, found.unit).with_counts(counts)]
    weights = [found.links[kept]]
    for text, own in zip(texts, found.texts, strict=True):
        if own.any():
            parts.append(text)
            weights.append(plain_weights(own))
    return tally.replace(parts=tuple(parts), weighting=Weighting(tuple(weights), found.offsets))
