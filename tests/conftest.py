import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("TALLYBAYES_EXAMPLES", "30")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
os.environ["MPLBACKEND"] = "Agg"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"


@pytest.fixture(scope="session")
def data_folder():
    if not os.environ.get("TALLYBAYES_DATA"):
        pytest.skip("TALLYBAYES_DATA does not name a folder of public data")
    return Path(os.environ["TALLYBAYES_DATA"])


@pytest.fixture(params=["spread out", "entry by entry"])
def sparse_route(request, monkeypatch):
    """Small test matrices would otherwise all be read as dense blocks."""
    if request.param == "entry by entry":
        monkeypatch.setattr("tallybayes.inputs.sparse.MAX_DENSE_COLUMNS", 0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
