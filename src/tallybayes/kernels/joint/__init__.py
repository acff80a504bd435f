"""Numbers along a few directions: their sums of products by class, and the scores from those."""

from .. import build_folder

__path__.append(build_folder(__path__[0]))
