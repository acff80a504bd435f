"""Level columns, the contingency tables over them, and the search for parents."""

from .. import build_folder

__path__.append(build_folder(__path__[0]))
