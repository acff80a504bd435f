"""Users' data in all its forms, behind one interface."""

from .base import Input
from .forms import as_input

__all__ = ["Input", "as_input"]
