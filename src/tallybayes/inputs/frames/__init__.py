"""The few steps on a frame that each library does fastest with its own vectorised routines.

Narwhals recognises the libraries and names their dtypes. Wrapping every frame in it would cost
more than scoring a row does. Only the library that the user's frame came from is ever imported.
"""

from .arrow import ARROW
from .library import Library
from .pandas import PANDAS, densified
from .polars import POLARS
from .recognise import recognise_frame, recognise_series, to_native

__all__ = [
    "ARROW",
    "PANDAS",
    "POLARS",
    "Library",
    "densified",
    "recognise_frame",
    "recognise_series",
    "to_native",
]
