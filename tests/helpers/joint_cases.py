"""Rows whose class lies in how their numbers go together."""

import numpy as np
import pandas as pd

from tallybayes.parts.joint.part import JointPart


def joint_part(model):
    part = model._fitted_tally().parts[-1]
    return part if isinstance(part, JointPart) else None


def spans(n_rows, difference=0.01, seed=0):
    """The class is whether `end` is after `start`."""
    rng = np.random.default_rng(seed)
    start = 1000 * rng.random(n_rows)
    end = start + 1000 * difference * rng.normal(size=n_rows)
    return pd.DataFrame({"start": start, "end": end}), (end > start).astype(int)


def shapes(n_rows, seed=0):
    """Three classes that differ in the mean and the spread of `b - a`. Some cells are missing."""
    rng = np.random.default_rng(seed)
    y, (a, noise, c, idle) = rng.integers(3, size=n_rows), rng.normal(size=(4, n_rows))
    b = a + (np.array([0, 0, 2])[y] + np.array([0.3, 1.5, 1])[y] * noise) / 20
    X = pd.DataFrame({"a": a, "b": b, "c": c + y / 3, "idle": idle})
    X = X.mask(rng.random(X.shape) < 0.02)
    return X.assign(town=np.array(list("pqr"))[(y + rng.poisson(1, n_rows)) % 3]), y
