"""Walk rows by class, and add them to counts."""

from .. import build_folder

__path__.append(build_folder(__path__[0]))
