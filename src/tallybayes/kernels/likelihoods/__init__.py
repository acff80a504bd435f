"""Turn counts into bins, bell curves, log probabilities and mutual information."""

from .. import build_folder

__path__.append(build_folder(__path__[0]))
