"""Accuracy, log loss and time on a folder of tables, beside the peers, all at their defaults.

Each table is a CSV file with its label in the column "class". Every third row is for testing,
unless a column "split" says which. A column "group" is no feature, but may be passed as `groups`.
Times are of a fit and a prediction on one thread.
"""

import importlib.util
import re
import time

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import tallybayes as tb

from . import measure, public_data


def encoded(for_text, for_numbers, model):
    numbers = make_column_selector(dtype_include="number")
    return make_pipeline(make_column_transformer((for_numbers, numbers), remainder=for_text), model)


def logistic_regression():
    scaled = make_pipeline(SimpleImputer(), StandardScaler())
    return encoded(
        OneHotEncoder(handle_unknown="ignore"), scaled, LogisticRegression(max_iter=1000)
    )


def random_forest():
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    return encoded(codes, "passthrough", RandomForestClassifier(random_state=0))


def with_text_as(convert, model):
    def converted(X):
        text = X.select_dtypes(exclude="number")
        X = X.assign(**{name: convert(column) for name, column in text.items()})
        # LightGBM refuses some characters in names.
        return X.set_axis([f"x{place}" for place in range(X.shape[1])], axis=1)

    return make_pipeline(FunctionTransformer(converted), model)


class Boosting(HistGradientBoostingClassifier):
    """It refuses over 255 categories, so such a column goes in as its codes."""

    def fit(self, X, y):
        dtypes = X.select_dtypes("category").dtypes if isinstance(X, pd.DataFrame) else {}
        self.many_ = {
            name: own.categories for name, own in dtypes.items() if len(own.categories) > 255
        }
        return super().fit(self._coded(X), y)

    def predict_proba(self, X):
        return super().predict_proba(self._coded(X))

    def _coded(self, X):
        codes = {
            name: X[name].cat.set_categories(own).cat.codes for name, own in self.many_.items()
        }
        return X.assign(**codes) if codes else X


def boosting():
    model = Boosting(random_state=0)
    return with_text_as(lambda column: column.astype("category"), model)


def light_gbm():
    from lightgbm import LGBMClassifier

    model = LGBMClassifier(n_jobs=1, verbose=-1)
    return with_text_as(lambda column: column.astype("category"), model)


def stopped_light_gbm():
    """As a careful user runs it: stopped early on the last fifth of the rows, and refitted."""
    import lightgbm

    class Stopped(lightgbm.LGBMClassifier):
        def fit(self, X, y):
            cut, trial = len(y) * 4 // 5, lightgbm.LGBMClassifier(**self.get_params())
            known, codes = np.unique(y[:cut], return_inverse=True)
            is_known = y[cut:].isin(known)
            trial.fit(
                X[:cut], codes, eval_X=X[cut:][is_known],
                eval_y=known.searchsorted(y[cut:][is_known]),
                callbacks=[lightgbm.early_stopping(50, verbose=False)],
            )  # fmt: skip
            self.set_params(n_estimators=trial.best_iteration_)
            return super().fit(X, y)

    model = Stopped(learning_rate=0.05, n_estimators=2000, n_jobs=1, verbose=-1)
    return with_text_as(lambda column: column.astype("category"), model)


def xg_boost():
    from xgboost import XGBClassifier

    class WithLabels(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.classes_, codes = np.unique(y, return_inverse=True)
            self.dtypes_ = X.dtypes
            self.model_ = XGBClassifier(n_jobs=1, enable_categorical=True).fit(X, codes)
            return self

        def predict_proba(self, X):
            # It refuses a category that it has not seen.
            categories = X.select_dtypes("category")
            known = {
                k: v.cat.set_categories(self.dtypes_[k].categories) for k, v in categories.items()
            }
            return self.model_.predict_proba(X.assign(**known))

    return with_text_as(lambda column: column.astype("category"), WithLabels())


def cat_boost():
    from catboost import CatBoostClassifier

    class WithText(CatBoostClassifier):
        def fit(self, X, y):
            return super().fit(X, y, cat_features=list(X.select_dtypes(exclude="number")))

    model = WithText(thread_count=1, verbose=0, allow_writing_files=False)
    return with_text_as(lambda column: column.fillna("").astype(object), model)


def khiops():
    from khiops.sklearn import KhiopsClassifier

    return with_text_as(lambda column: column.astype(object), KhiopsClassifier(n_trees=0))


WITH_GROUPS = " with groups"
# What makes each model, and the module that it needs.
MODELS = {
    "AutoNB": (lambda: tb.AutoNB(n_threads=1), None),
    "AutoNB" + WITH_GROUPS: (lambda: tb.AutoNB(n_threads=1), None),
    "AutoNB(max_parents=0)": (lambda: tb.AutoNB(max_parents=0, n_threads=1), None),
    "MixedNB": (lambda: tb.MixedNB(n_threads=1), None),
    "MixedNB, Gaussian": (lambda: tb.MixedNB(numbers="gaussian", n_threads=1), None),
    "MixedNB in NaiveBayesCV": (lambda: tb.NaiveBayesCV(tb.MixedNB(n_threads=1)), None),
    "Khiops without trees": (khiops, "khiops"),
    "logistic regression": (logistic_regression, None),
    "LightGBM": (light_gbm, "lightgbm"),
    "LightGBM, stopped early": (stopped_light_gbm, "lightgbm"),
    "XGBoost": (xg_boost, "xgboost"),
    "HistGradientBoostingClassifier": (boosting, None),
    "random forest": (random_forest, None),
    "CatBoost": (cat_boost, "catboost"),
}


def evaluate(model, X, X_test, y, y_test, **to_fit):
    """Accuracy, log loss and seconds. A probability counts as at least 1e-15."""
    start = time.perf_counter()
    proba = model.fit(X, y, **to_fit).predict_proba(X_test)
    took = time.perf_counter() - start
    is_true = np.asarray(model.classes_) == np.asarray(y_test)[:, None]
    accuracy = is_true[np.arange(len(proba)), proba.argmax(axis=1)].mean()
    own = (proba * is_true).sum(axis=1, dtype=float)
    return accuracy, -np.log(np.maximum(own, 1e-15)).mean(), took


def main():
    few = {"type": int, "help": "train on the first so many rows of each class only"}
    each = {"action": "store_true", "help": "also show every table"}
    split = {"type": int, "default": 0, "choices": range(3), "help": "which third is for testing"}
    options = measure.arguments(__doc__, rows=few, each=each, split=split)
    if options.data is None:
        raise SystemExit("This needs a folder of tables: pass --data FOLDER.")
    tables, results = public_data.grouped_tables(options.data, options.rows, options.split), {}
    measure.show_header("model", "accuracy", "log loss", "seconds")
    for name, (make, module) in MODELS.items():
        if not re.search(options.only, name):
            continue
        if module and not importlib.util.find_spec(module):
            print(f"Skipping {name}: it needs {module}.")
            continue
        takes_groups = name.endswith(WITH_GROUPS)
        if takes_groups and any(groups is None for _, groups in tables.values()):
            continue
        with threadpool_limits(1):
            results[name] = {
                table: evaluate(make(), *split, **({"groups": groups} if takes_groups else {}))
                for table, (split, groups) in tables.items()
            }
        accuracy, loss, took = np.mean(list(results[name].values()), axis=0)
        measure.show_row(name, f"{accuracy:.1%}", f"{loss:.3f}", f"{took * len(tables):.3g}")
    if options.each:
        print(pd.DataFrame(results).map(lambda cell: "{:.1%} {:.3f}".format(*cell)).to_string())
    measure.write_json(options.json, results)


if __name__ == "__main__":
    main()
