"""Every form of input, table libraries included."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import scipy.sparse

from tests.helpers.cases import LAYOUTS, untidy_csr


def columns_of(values):
    return {f"c{j}": column.copy() for j, column in enumerate(values.T)}


SPARSE_FORMS = {
    "csr": scipy.sparse.csr_array,
    "csr matrix": scipy.sparse.csr_matrix,
    "untidy csr": untidy_csr,
    "csc": scipy.sparse.csc_array,
    "coo": scipy.sparse.coo_array,
    "lil": scipy.sparse.lil_array,
}
OTHER_FORMS = {
    "list": np.ndarray.tolist,
    "objects": lambda values: np.where(np.isnan(values), None, values),
    "masked": lambda values: np.ma.masked_array(np.nan_to_num(values, nan=-7), np.isnan(values)),
    "pandas block": pd.DataFrame,
    "pandas nullable": lambda values: pd.DataFrame(columns_of(values)).astype("Float64"),
    "polars": lambda values: pl.DataFrame(columns_of(values), nan_to_null=True),
    "arrow": lambda values: pa.table(
        {k: pa.array(v, from_pandas=True) for k, v in columns_of(values).items()}
    ),
}
FORMS = LAYOUTS | SPARSE_FORMS | OTHER_FORMS
