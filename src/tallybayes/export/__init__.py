"""A fitted model as an ONNX graph or as one SQL query, to score rows where there is no Python.

Importing this also lets skl2onnx convert pipelines that end in these classifiers.
"""

try:
    from .converters import register_converters
    from .onnx_model import to_onnx
    from .sql_query import to_sql
except ImportError as error:
    raise ImportError(
        "tallybayes.export needs onnx, skl2onnx and SQLGlot. Install the extra with: "
        'pip install "path/to/tallybayes[export]"'
    ) from error

__all__ = ["to_onnx", "to_sql"]

register_converters()
