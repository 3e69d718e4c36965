import numpy as np
import pytest
import torch
from sklearn.ensemble import ExtraTreesClassifier

from raysearch.prediction.control import untrained
from raysearch.prediction.fitting import fit_ensemble
from raysearch.prediction.other_encoders import other_encoders
from raysearch.prediction.predictor import Predictor
from raysearch.prediction.suggestions import suggest_rows
from raysearch.prediction.views import Representation
from raysearch.search.spaces import load_space
from tests.predicting import fused_run
from tests.samples import tumours

pytestmark = pytest.mark.filterwarnings("error")


def test_on_unseen_digits_it_beats_extra_trees_and_knows_how_well_it_does(digits):
    representation, inputs, labels = digits
    ensemble = fit_ensemble(representation, inputs[:100], labels[:100], 10)
    probabilities, forest = ensemble.predict(inputs[1000:]), ExtraTreesClassifier(random_state=0)
    accuracy = (probabilities.argmax(axis=1) == labels[1000:]).mean()
    assert accuracy > forest.fit(inputs[:100], labels[:100]).score(inputs[1000:], labels[1000:])
    assert ensemble.expectation.low < accuracy < ensemble.expectation.high
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.06)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(ensemble.predict(inputs[[1700]]), probabilities[[700]], atol=1e-12)


def test_a_rule_on_one_column_moves_the_weight_to_learners_that_pick_columns(digits):
    representation, inputs, _ = digits
    labels = (inputs[:, 20] > 0).astype(int)
    ensemble = fit_ensemble(representation, inputs[:150], labels[:150], 2)
    assert sum(each.weight for each in ensemble.members if "embedding" in each.name) < 0.2
    assert (ensemble.predict(inputs[1000:]).argmax(axis=1) == labels[1000:]).mean() > 0.97


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_quantity_comes_back_in_its_own_unit(digits, unit):
    representation, inputs, _ = digits
    quantity = 5 + inputs[:, 20].astype(float) - inputs[:, 30]
    predicted = fit_ensemble(representation, inputs[:120], unit * quantity[:120], 0).predict(inputs[1000:1200])
    assert np.abs(predicted[:, 0] / unit - quantity[1000:1200]).mean() < 0.15


def test_many_labels_are_weighed_on_one_fold_and_every_kind_of_part_is_saved(digits, monkeypatch, tmp_path):
    for name, value in {
        "learner._MAX_CROSS_VALIDATED": 50,
        "learner.FIRST_ROWS": 200,
        "kernels.FIRST_ROWS": 200,
        "kernels.MAX_CENTRES": 50,
        "trees._ROWS_A_TREE": 150,
        "fitting._MIN_BOOSTED_LABELS": 50,
        "fitting._MIN_WEIGHT": 0,
    }.items():
        monkeypatch.setattr(f"raysearch.prediction.{name}", value)
    representation, inputs, labels = digits
    labels = labels % 2
    labels[299] = 2  # a class of one row, at the end
    ensemble = fit_ensemble(representation, inputs[:300], labels[:300], 3)
    Predictor(ensemble, "parity", ("even", "odd", "rare")).save(tmp_path)
    probabilities = Predictor.load(tmp_path).ensemble.predict(inputs[1000:1300])
    assert len(ensemble.members) == 12 and (probabilities.argmax(axis=1) == labels[1000:1300]).mean() > 0.88
    np.testing.assert_array_equal(probabilities, ensemble.predict(inputs[1000:1300]))


def test_the_best_encoder_of_another_method_is_offered_and_saved(tmp_path, monkeypatch):
    monkeypatch.setattr("raysearch.prediction.fitting._MIN_WEIGHT", 0)
    (tmp_path / "space.yaml").write_text(
        "contrastive: {augmentations: [MR, GN], corruption_rate: [0.3], width: 16, depth: 1}\n"
        "vime: {width: 16, depth: 1}\n"
    )
    frame = tumours(60)
    pick = fused_run(tmp_path / "run", frame, space=load_space(str(tmp_path / "space.yaml")), keep=1)
    (other,), inputs = other_encoders(tmp_path / "run", pick), pick.preprocessor.transform(frame)
    assert {other.candidate.method, pick.models[0].candidate.method} == {"contrastive", "vime"}
    ensemble = fit_ensemble(Representation.fit(pick, inputs, [other]), inputs, frame["target"].to_numpy(), 2)
    Predictor(ensemble, "target", (0, 1)).save(tmp_path / "model")
    loaded = Predictor.load(tmp_path / "model").ensemble
    assert f"linear model on the {other.candidate.method} encoder" in [each.name for each in loaded.members]
    np.testing.assert_array_equal(loaded.predict(inputs), ensemble.predict(inputs))


def test_the_untrained_control_is_fused_as_the_pick_is(digits):
    pick, inputs = digits[0].encoder, digits[1][:600]
    control = untrained(pick, inputs, seed=0)
    assert [each.candidate for each in control.models] == [each.candidate for each in pick.models]
    assert control.embed(inputs).std() == pytest.approx(pick.embed(inputs).std(), rel=0.1)
    firsts = [each.weights["encoder.0.weight"] for each in (*control.models[:2], pick.models[0])]
    assert not torch.allclose(firsts[0], firsts[1]) and not torch.allclose(firsts[0], firsts[2])


BLOBS = np.repeat(20 * np.eye(5), [200, 100, 50, 20, 10], axis=0) + np.random.default_rng(0).normal(0, 0.3, (380, 5))


def test_suggestions_cover_the_clusters_that_have_no_label_largest_first():
    assert BLOBS[suggest_rows(BLOBS, BLOBS[:0], 5, seed=0)].argmax(axis=1).tolist() == [0, 1, 2, 3, 4]
    assert BLOBS[suggest_rows(BLOBS, BLOBS[[0, 300]], 3, seed=0)].argmax(axis=1).tolist() == [1, 3, 4]


def test_doubtful_suggestions_are_varied():
    doubt = np.zeros(380)
    doubt[[*range(8), 200, 201]] = [*[3] * 8, 2, 2]
    rows = suggest_rows(BLOBS, BLOBS[:0], 2, seed=0, doubt=doubt)
    assert doubt[rows].tolist() == [3, 2]


def test_a_copy_of_a_labelled_or_chosen_row_comes_last():
    rows = np.repeat(np.eye(4), 10, axis=0)
    chosen = suggest_rows(rows, rows[:1], 5, seed=0)
    assert len(set(chosen)) == 5 and sorted(chosen[:3] // 10) == [1, 2, 3]
