import os
import pickle

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.frozen import FrozenEstimator
from sklearn.utils import estimator_checks

from raysearch import TabularClassifier, TabularEncoder, TabularRegressor
from raysearch.errors import InputError
from tests.estimators.test_sklearn_checks import name_of
from tests.in_process import skip_reports
from tests.predicting import small_forests
from tests.samples import tumours

FRAME = tumours(120)
CODES = FRAME.pop("target")
ON_RAY = bool(os.environ.get("RAYSEARCH_CHECKS_ON_RAY"))


def is_slow_twin(check):
    """Whether it repeats a slow check with another container. `make estimator-checks` runs these too."""
    if name_of(check).endswith("_train"):
        return check.keywords == {"readonly_memmap": True}
    return name_of(check) == "check_estimator_sparse_matrix"


CHECKS = [
    pytest.param(kind, check, id=f"{kind.__name__}-{name_of(check)}")
    for kind in (TabularClassifier, TabularRegressor)
    for _, check in estimator_checks.estimator_checks_generator(kind())
    if ON_RAY or not is_slow_twin(check)
]


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    small_forests(monkeypatch)
    skip_reports(monkeypatch)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("kind", "check"), CHECKS)
def test_check(kind, check, space, request, monkeypatch):
    if ON_RAY:
        request.getfixturevalue("ray_here")
    check(kind(TabularEncoder(space=space), max_steps=2))


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (CODES.map({0: "no", 1: "yes"}).where(CODES.index < 40), ["no", "yes"]),
        (CODES.astype("Int64").where(CODES.index < 40), [0, 1]),
        (CODES.astype("boolean").where(CODES.index < 40), [False, True]),
        ([*CODES.map({0: "no", 1: "yes"})[:40], *[np.nan, None, "", " ", pd.NA] * 16], ["no", "yes"]),
        (np.where(CODES.index < 40, CODES * 2 - 1, np.nan), [-1.0, 1.0]),
    ],
)
def test_rows_without_a_label_only_pretrain(encoder, y, classes):
    model = TabularClassifier(encoder).fit(FRAME, y)
    assert model.classes_.tolist() == classes and type(model.classes_.tolist()[0]) is type(classes[0])
    assert model._predictor.ensemble.n_labels == 40 and model.encoder_._encoder.preprocessor.profiles[0].rows == 108
    assert model.score(FRAME[40:], np.array(classes)[CODES[40:]]) > 0.85
    assert sum(model.weights_.values()) == pytest.approx(1) and not hasattr(encoder, "columns_")


def test_a_saved_or_fitted_encoder_stays_frozen_and_the_model_survives_saving(encoder, tmp_path, monkeypatch):
    encoder.fit(FRAME).save(tmp_path / "run")
    monkeypatch.setattr(TabularEncoder, "fit", lambda *_: pytest.fail("the encoder was trained again"))
    givens = (str(tmp_path / "run"), encoder, FrozenEstimator(encoder))
    model, *others = (TabularClassifier(given).fit(FRAME[:12], CODES[:12]) for given in givens)
    skopped = skops.io.dumps(model)
    for same in (
        *others,
        pickle.loads(pickle.dumps(model)),
        skops.io.loads(skopped, trusted=skops.io.get_untrusted_types(data=skopped)),
        model.save(tmp_path / "model").load(tmp_path / "model"),
    ):
        np.testing.assert_array_equal(same.predict_proba(FRAME.iloc[:, ::-1]), model.predict_proba(FRAME))
        assert same.expected_ == model.expected_
    with pytest.raises(InputError, match=r"Use TabularClassifier\.load"):
        TabularRegressor.load(tmp_path / "model")


def test_a_target_among_the_encoders_columns_is_refused(encoder):
    with pytest.raises(InputError, match="reads column 'mean area', which is y"):
        TabularRegressor(encoder).fit(FRAME, FRAME["mean area"].where(FRAME.index < 50))


@pytest.mark.parametrize("unnamed", [pd.Series.to_numpy, pd.Series.tolist])
def test_a_column_with_the_labels_and_gaps_of_y_is_refused_whatever_its_name(encoder, unnamed):
    y = CODES.where(CODES.index < 50)
    with pytest.raises(InputError, match="reads column 'outcome', which is y"):
        TabularClassifier(encoder).fit(FRAME.assign(outcome=y), unnamed(y))


def test_a_copy_of_y_whose_gaps_are_empty_text_is_refused(encoder):
    y = CODES.map({0: "no", 1: "yes"}).where(CODES.index < 50, "")
    with pytest.raises(InputError, match="reads column 'outcome', which is y"):
        TabularClassifier(encoder).fit(FRAME.assign(outcome=y), y.tolist())


@pytest.mark.filterwarnings("ignore:.*is missing in 100%")
def test_a_column_with_as_many_gaps_as_y_is_no_copy_of_it(encoder):
    other = CODES.astype("Int64").where(CODES.index >= 70)
    model = TabularClassifier(encoder).fit(FRAME.assign(other=other), CODES.where(CODES.index < 50))
    assert "other" in model.encoder_.columns_


def test_a_saved_model_keeps_the_spaces_in_its_classes(encoder, tmp_path):
    y = CODES.map({0: " no", 1: "yes"}).mask(CODES.index < 5, "yes ")
    model = TabularClassifier(encoder).fit(FRAME, y).save(tmp_path / "model")
    loaded = TabularClassifier.load(tmp_path / "model")
    assert loaded.classes_.tolist() == [" no", "yes", "yes "] and loaded.score(FRAME, y) == model.score(FRAME, y)
    assert len(loaded._predictor.columns(loaded.predict_proba(FRAME))) == 4


def test_minus_one_for_no_label_is_warned_of(encoder):
    with pytest.warns(UserWarning, match="Most of y is -1, which is learnt as a class"):
        model = TabularClassifier(encoder).fit(FRAME, CODES.where(CODES.index < 40, -1))
    assert model.classes_.tolist() == [-1, 0, 1]


def test_a_row_of_totals_is_not_learnt_from(encoder):
    numbers = FRAME.iloc[:60, 1:8]
    numbers = pd.concat([numbers, numbers.sum().to_frame().T], ignore_index=True)
    area = numbers.pop("mean area")
    model = TabularRegressor(encoder).fit(numbers, area)
    assert model._predictor.ensemble.n_labels == 60 and model.score(numbers[:60], area[:60]) > 0.9
