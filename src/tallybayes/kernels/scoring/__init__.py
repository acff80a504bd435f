"""Add up terms, normalise the scores, split them by cell, and measure their loss."""

from .. import build_folder

__path__.append(build_folder(__path__[0]))
