"""Rows as dicts or other mappings."""

from .records_input import Records, RecordsInput, as_records, cells_of, has_positions_as_keys

__all__ = ["Records", "RecordsInput", "as_records", "cells_of", "has_positions_as_keys"]
