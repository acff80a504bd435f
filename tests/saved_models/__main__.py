import json
from pathlib import Path

from tallybayes.storage.model_file import FORMAT_VERSION

from . import MODELS

folder = Path(__file__).parent / f"format-{FORMAT_VERSION}"
folder.mkdir()
expected = {}
for name, (model, X, y) in MODELS.items():
    model.fit(X, y).save(folder / f"{name}.npz")
    expected[name] = model.predict_proba(X).tolist()
(folder / "probabilities.json").write_text(json.dumps(expected) + "\n")
