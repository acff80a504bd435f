"""Add up terms, normalise the scores, and split them by cell."""

from .. import build_folder

__path__.append(build_folder(__path__[0]))
