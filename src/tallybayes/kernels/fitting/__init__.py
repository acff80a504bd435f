"""Find look-alikes among rows, and measure the log loss of their evidence."""

from .. import build_folder

__path__.append(build_folder(__path__[0]))
