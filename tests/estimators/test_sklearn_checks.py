"""scikit-learn's estimator checks. `make estimator-checks` runs every fit on one shared Ray, which takes minutes."""

import os

import numpy as np
import pytest
from sklearn.utils import estimator_checks

from raysearch import TabularEncoder
from raysearch.tables.splits import MIN_ROWS
from raysearch.workflows import select_plan

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
# These fit on fewer than MIN_ROWS rows, which the encoder refuses. They get each of their rows several times.
TOO_FEW_ROWS = {
    "check_dict_unchanged",
    "check_dont_overwrite_parameters",
    "check_estimators_dtypes",
    "check_estimators_fit_returns_self",
    "check_estimators_overwrite_params",
    "check_f_contiguous_array_estimator",
    "check_fit2d_1feature",
    "check_fit2d_predict1d",
    "check_methods_sample_order_invariance",
    "check_methods_subset_invariance",
    "check_n_features_in_after_fitting",
    "check_readonly_memmap_input",
    "check_set_output_transform",
    "check_set_output_transform_pandas",
    "check_set_output_transform_polars",
}
CHECKS = [check for _, check in estimator_checks.estimator_checks_generator(TabularEncoder())]
# scikit-learn runs these on its own transformers, though `check_estimator` leaves them out.
FURTHER_CHECKS = [
    estimator_checks.check_get_feature_names_out_error,
    estimator_checks.check_set_output_transform,
    estimator_checks.check_set_output_transform_pandas,
    estimator_checks.check_set_output_transform_polars,
]


def name_of(check):
    return getattr(check, "func", check).__name__


@pytest.fixture
def encoder(space, request):
    if os.environ.get("RAYSEARCH_CHECKS_ON_RAY"):
        request.getfixturevalue("ray_here")
    return TabularEncoder(space=space, max_steps=2)


@pytest.mark.parametrize("check", CHECKS + FURTHER_CHECKS, ids=name_of)
def test_check(check, encoder, monkeypatch):
    plan_select, short = select_plan.plan_select, []

    def with_rows_repeated(frame, *arguments, **options):
        if len(frame) < MIN_ROWS:
            short.append(frame)
            frame = frame.iloc[np.arange(2 * MIN_ROWS) % len(frame)]
        return plan_select(frame, *arguments, **options)

    monkeypatch.setattr(select_plan, "plan_select", with_rows_repeated)
    check(encoder) if check in CHECKS else check("TabularEncoder", encoder)
    assert bool(short) == (name_of(check) in TOO_FEW_ROWS)
