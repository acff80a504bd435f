"""A pytest plug-in that points scikit-learn's own naive Bayes tests at our classes."""

import inspect

import pytest
import sklearn.naive_bayes

import tallybayes as tb

for name in sklearn.naive_bayes.__all__:
    setattr(sklearn.naive_bayes, name, getattr(tb, name))

# Each must fail, and in this way.
EXPECTED = {
    "test_gnb_check_update_with_no_data": ("a private name", AttributeError),
    "test_alpha_vector": ("a private name", AttributeError),
    "test_check_alpha": ("a private name", AttributeError),
    "test_NB_partial_fit_no_first_classes": ("classes is optional", pytest.fail.Exception),
    "test_discretenb_provide_prior": ("a failed fit changes nothing", pytest.fail.Exception),
    "test_discretenb_provide_prior_with_partial_fit[CategoricalNB]": (
        "fractional codes",
        ValueError,
    ),
}


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if "array_api" not in item.name]
    for item in items:
        if item.originalname == "test_predict_joint_proba" and "atol" not in inspect.getsource(
            item.function
        ):
            # Older releases allow no absolute error, and so insist that -1e-20 be rounded to 0.
            item.add_marker(pytest.mark.xfail(raises=AssertionError, strict=False))
        if expected := EXPECTED.get(item.name) or EXPECTED.get(item.originalname):
            item.add_marker(pytest.mark.xfail(reason=expected[0], raises=expected[1], strict=True))
