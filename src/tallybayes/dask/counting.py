"""Count each partition into a tally of its own, and merge those in a tree."""

from collections.abc import Sequence
from typing import Any

import dask

from ..inputs.rows import Rows, labelled_rows
from ..inputs.schema import Schema
from ..model.merging import merge_tallies
from ..model.settings import Settings
from ..model.tally import Tally
from ..parts.base import Part
from .pairing import Partition
from .tasks import in_partition, in_tree, readable, threads_each


def count_partitions(
    settings: Any, parts: Any, partitions: list[Any], n_threads: int | None
) -> Any:
    """The lazy tally, or None for no rows. The settings and the parts that count are lazy too."""
    tallies = [
        dask.delayed(_count)(settings, parts, number, partition, n_threads, len(partitions))
        for number, partition in enumerate(partitions)
    ]
    return in_tree(_merge, tallies)


def read_partition(schema: Schema, partition: Partition) -> Rows:
    data, labels = schema.read_labelled(readable(partition.X), readable(partition.y))
    return labelled_rows(data, labels, partition.weights, 1)


def _count(
    settings: Settings,
    parts: Sequence[Part],
    number: int,
    partition: Partition,
    n_threads: int | None,
    n_tasks: int,
) -> Tally | None:
    if partition.X.shape[0] == partition.y.shape[0] == 0:
        return None
    with in_partition(number, partition.X, partition.y):
        rows = read_partition(settings.schema, partition)
        return Tally.of_rows(settings, parts, rows, threads_each(n_threads, n_tasks))


def _merge(*tallies: Tally | None) -> Tally | None:
    found = [tally for tally in tallies if tally is not None]
    return merge_tallies(found, 1) if found else None
