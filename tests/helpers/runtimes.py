"""Run exported models for real: in ONNX Runtime, DuckDB, SQLite and PostgreSQL."""

import contextlib
import os
import sqlite3

import duckdb
import numpy as np
import onnx
import pandas as pd
import pyarrow as pa
import pytest

from tallybayes.export import to_onnx, to_sql
from tests.helpers.cases import assert_close

DATABASES = ("duckdb", "sqlite", "postgres")
RUNTIMES = ("onnx", *DATABASES)


def as_table(X):
    if isinstance(X, pa.Table):
        return X
    if not isinstance(X, pd.DataFrame):
        X = pd.DataFrame(X).add_prefix("x")
    return pa.Table.from_pandas(X, preserve_index=False)


def quote(name):
    return '"' + name.replace('"', '""') + '"'


def sql_type(dtype):
    if pa.types.is_timestamp(dtype):
        return "TIMESTAMPTZ" if dtype.tz else "TIMESTAMP"
    types = {
        "boolean": "BOOLEAN",
        "integer": "BIGINT",
        "float32": "REAL",
        "floating": "DOUBLE PRECISION",
        "null": "DOUBLE PRECISION",
        "decimal": "NUMERIC",
        "date": "DATE",
        "time": "TIME",
        "duration": "INTERVAL",
    }
    return next(
        (sql for name, sql in types.items() if getattr(pa.types, f"is_{name}")(dtype)), "TEXT"
    )


class Database:
    def __init__(self, name):
        self.name = name
        if name == "duckdb":
            self.connection = duckdb.connect(config={"threads": 1})
        elif name == "sqlite":
            self.connection = sqlite3.connect(":memory:")
        elif address := os.environ.get("TALLYBAYES_POSTGRES"):
            import psycopg

            # Nothing is committed, so the database is left as it was.
            self.connection = psycopg.connect(address, options="-c jit=off")
        else:
            pytest.skip("TALLYBAYES_POSTGRES does not name a PostgreSQL server")

    def close(self):
        self.connection.close()

    def execute(self, query):
        return self.connection.execute(query)

    def store(self, X, name="rows"):
        table, name = as_table(X), quote(name)
        self.execute(f"DROP TABLE IF EXISTS {name}")
        if self.name == "duckdb":
            self.connection.register("given", table)
            self.execute(f"CREATE TEMP TABLE {name} AS SELECT * FROM given")
            return
        columns = ", ".join(f"{quote(field.name)} {sql_type(field.type)}" for field in table.schema)
        self.execute(f"CREATE TEMP TABLE {name} ({columns})")
        rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
        if self.name == "sqlite":
            marks = ", ".join("?" * table.num_columns)
            self.connection.executemany(f"INSERT INTO {name} VALUES ({marks})", rows)
            return
        with self.connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def fetch(self, query):
        rows = self.execute(query).fetchall()
        return [row[0] for row in rows], np.array([row[1:] for row in rows], dtype=float)

    def predict(self, model, X):
        query = to_sql(model, "rows", self.name)
        self.store(X)
        return self.fetch(query)


def session_of(graph):
    onnx.checker.check_model(graph, full_check=True)
    onnxruntime = pytest.importorskip("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(graph.SerializeToString(), options)


def onnx_column(column, element):
    if element == onnx.TensorProto.STRING:
        return np.array([cell or "" for cell in column.to_pylist()], dtype=object)[:, None]
    values = column.to_pandas()
    if pa.types.is_time(column.type):
        values = pd.to_timedelta(values.map(str, na_action="ignore"))
    elif pa.types.is_date(column.type) or pa.types.is_timestamp(column.type):
        values = pd.to_datetime(values, utc=True) - pd.Timestamp(0, tz="UTC")
    if values.dtype.kind == "m":
        values = values.dt.as_unit("us").dt.total_seconds()
    return values.to_numpy(np.int64 if element == onnx.TensorProto.INT64 else float)[:, None]


def feed_of(graph, X):
    table = as_table(X)
    return {
        tensor.name: onnx_column(
            table[tensor.name.removesuffix("_")], tensor.type.tensor_type.elem_type
        )
        for tensor in graph.graph.input
    }


class OnnxRuntime:
    name = "onnx"

    def __init__(self):
        pytest.importorskip("onnxruntime")

    def close(self):
        pass

    def predict(self, model, X):
        graph = to_onnx(model)
        if isinstance(X, np.ndarray) and X.dtype != object:
            feed = {"X": X.astype(float)}
        else:
            feed = feed_of(graph, X)
        labels, probabilities = session_of(graph).run(["label", "probabilities"], feed)
        return labels.tolist(), probabilities


def opened(name):
    return contextlib.closing(OnnxRuntime() if name == "onnx" else Database(name))


def assert_agrees(runtime, model, X, tolerance=1e-9):
    labels, probabilities = runtime.predict(model, X)
    assert_close(probabilities, model.predict_proba(X), tolerance)
    assert labels == model.predict(X).tolist()
