"""A fitted model as an ONNX graph or as one SQL query, to score rows where there is no Python.

Where skl2onnx imports, importing this also lets it convert pipelines that end in these classifiers.
"""

try:
    from .onnx_model import to_onnx
    from .sql_query import to_sql
except ModuleNotFoundError as error:
    if error.name not in ("onnx", "sqlglot"):
        raise
    raise ImportError(
        f"tallybayes.export needs {error.name}. Install the extra with: "
        'pip install "path/to/tallybayes[export]"'
    ) from error

try:
    import skl2onnx  # noqa: F401
except Exception:
    # It is absent, or cannot run beside this scikit-learn or ONNX, and may then raise anything.
    # Whoever converts a pipeline imports it, and sees that error. Nothing else needs it.
    pass
else:
    from .converters import register_converters

    register_converters()

__all__ = ["to_onnx", "to_sql"]
