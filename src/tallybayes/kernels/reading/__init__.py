"""Read X of any dtype and layout, check its cells, and look at its values."""

from .. import build_folder

__path__.append(build_folder(__path__[0]))
