import json
from pathlib import Path

from tallybayes.storage.model_file import FORMAT_VERSION

from . import MODELS, NEWER_MODELS, USED_MODELS, used

folder = Path(__file__).parent / f"format-{FORMAT_VERSION}"
folder.mkdir()
expected = {}
for name, (model, X, y) in (MODELS | NEWER_MODELS).items():
    model.fit(X, y)
    if name in NEWER_MODELS:
        # So that the files have the members that forgetting adds.
        model.forget(X[:6], y[:6])
    model.save(folder / f"{name}.npz")
    expected[name] = model.predict_proba(X).tolist()
(folder / "probabilities.json").write_text(json.dumps(expected) + "\n")

expected = {}
for name, (model, X, y) in USED_MODELS.items():
    used(model, X, y).save(folder / f"{name}.npz")
    expected[name] = model.predict_proba(X[:24]).tolist()
(folder / "used-probabilities.json").write_text(json.dumps(expected) + "\n")
