"""Write a scorecard's term into a `Formula`, feature by feature."""

import numpy as np

from ..arrays import Positions
from ..encoders.numbers_or_times import UNDECIDED
from ..model.tally import Tally
from ..parts.scorecard.features import MISSING_BIN, Feature
from ..parts.scorecard.part import ScorecardPart
from ..parts.scorecard.term import ScorecardTerm, level_bins
from .formula import TEXT, Cuts, Formula, Key, Table
from .network_term import likely_text_columns
from .readings import FINITE, Reading, held_by, matches
from .terms import add_term


@add_term.register
def _add_scorecard(
    term: ScorecardTerm, part: ScorecardPart, tally: Tally, formula: Formula
) -> None:
    formula.holds |= dict.fromkeys(likely_text_columns(tally), TEXT)
    for encoder in part.network.columns.encoders:
        formula.holds |= {c: held for c, held in held_by(encoder).items() if held != UNDECIDED}
    for feature in term.features:
        rule, bins, domain = reading_of(feature, formula)
        formula.levels[feature.column] = rule
        if domain:
            formula.domains[feature.column] = domain
        # After the bins comes the 0 of an unseen category.
        log_odds = np.append(np.append(feature.log_odds, 0)[bins], feature.log_odds[MISSING_BIN])
        formula.add_table(Table(Key(feature.column), np.outer(log_odds, [0, 1])[None]))


def reading_of(feature: Feature, formula: Formula) -> Reading:
    """Its levels are the feature's bins. Unseen categories are past the last."""
    if feature.edges is not None:
        edges, bins = level_bins(feature)
        return Reading(Cuts(edges[:-1]), bins, FINITE)
    by_value = feature.bins_by_value()
    reading = matches(list(by_value), formula.describe(feature.column))
    of_levels: Positions = np.array([*by_value.values(), len(feature.evidence)])
    return reading._replace(levels=of_levels[reading.levels])
