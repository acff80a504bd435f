"""New models from a fitted one: with more rows, with fewer, or decayed. The old one stays."""

import dataclasses

import numpy as np

from ..counts.rounding import Overdrawn, class_factors, decayed, remainder
from ..inputs.labels import Labels
from ..inputs.rows import Rows
from ..kernels.counting.grouping import class_weights
from ..model.departure import Departure, explaining_refusals, known_classes, with_weighty_classes
from ..text.revision import decayed_texts, without_texts
from .counting import LinkCounts, count_links, count_texts, text_rows
from .state import AutoModel
from .texts import added, text_settings


def with_rows(model: AutoModel, given: Rows, n_threads: int | None) -> AutoModel:
    if (rows := with_weighty_classes(given)) is None:
        return model
    known_classes(model, rows.classes, "update takes no new class: fit again.")
    labels, n_classes = Labels(rows.classes, rows.codes).among(model.classes), len(model.classes)
    rows = Rows(rows.data, *labels, rows.weights)
    room = model.network.columns.category_room(n_classes)
    batch = count_links(model.network, rows, room, model.settings.owner, n_threads)[0]
    counts = model.counts.plus(batch, room)
    if categories := counts.network.columns.categories:
        categories.check_all_values(model.names)
    texts = {
        column: dataclasses.replace(
            text, counts=added(text.lend(), count_texts(rows, column, n_threads))
        )
        for column, text in model.texts.items()
    }
    class_count = model.class_count + class_weights(rows.codes, rows.weights, n_classes)
    return dataclasses.replace(model, class_count=class_count, counts=counts, texts=texts)


def without_rows(model: AutoModel, given: Rows, n_threads: int | None) -> AutoModel | None:
    """The model of the other rows, or None if it would have no class."""
    if (rows := with_weighty_classes(given)) is None:
        return model
    network, weights = model.network, class_weights(rows.codes, rows.weights, len(rows.classes))
    batch = count_links(network, rows, 0, model.settings.owner, n_threads)[0].cells
    with explaining_refusals(model, rows.classes):
        gone = Departure.of(model, rows.classes, weights, len(rows.codes), model.error_bound)
        (cells, places), left = np.nonzero(batch), model.counts.cells.copy()
        own, error_bound = (cells, gone.places[places]), gone.error_bound
        left[own] = remainder(
            left[own], batch[cells, places], error_bound.weights[own[1]], error_bound.tolerance
        )
        for fault in np.flatnonzero(left[own] < 0)[:1]:
            link = network.starts.searchsorted(cells[fault], "right") - 1
            raise Overdrawn(places[fault], network.features[link, 0])
    left[:, gone.emptied] = 0
    texts = {}
    for column, text in model.texts.items():
        # Its classes must come and go with ours, which a prior would prevent.
        settings = text.settings
        if model.settings.class_prior is None:
            text = dataclasses.replace(
                text, settings=dataclasses.replace(settings, class_prior=None)
            )
        if rest := without_texts(text, text_rows(rows, column), n_threads):
            settings = text_settings(settings.owner, len(rest.classes))
            texts[column] = dataclasses.replace(rest, settings=settings)
    if not len(gone.kept):
        return None
    return dataclasses.replace(
        model,
        classes=model.classes[gone.kept],
        class_count=gone.class_count[gone.kept],
        counts=LinkCounts(network, left.take(gone.kept, axis=1)).without_unused_levels(),
        texts=texts,
        offsets=model.offsets[gone.kept],
        error_bound=error_bound.of_classes(gone.kept),
    )


def decayed_model(model: AutoModel, factor: float) -> AutoModel:
    factors = class_factors(model.class_count, factor)
    return dataclasses.replace(
        model,
        class_count=model.class_count * factors,
        counts=LinkCounts(model.network, decayed(model.counts.cells, factors)),
        texts={column: decayed_texts(text, factor) for column, text in model.texts.items()},
        error_bound=model.error_bound and model.error_bound.scaled(factors),
    )
