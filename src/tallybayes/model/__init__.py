"""The one fitted state, a tally of parts, with all that can happen to it."""
