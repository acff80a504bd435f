"""Score the rows of the naive kinds as if each had not been counted."""

from .. import build_folder

__path__.append(build_folder(__path__[0]))
