"""Rows as dicts or other mappings."""

from .records_input import Records, RecordsInput, as_records, cells_of

__all__ = ["Records", "RecordsInput", "as_records", "cells_of"]
