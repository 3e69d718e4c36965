"""Extensions from registration to a trained pack."""

import math
import pickle
import random
import sys
import threading

import pytest
import torch

from raysearch import extensions
from raysearch.cli.extensions import load_extensions
from raysearch.errors import InputError
from raysearch.pretraining import graphs, registry
from raysearch.pretraining.methods import METHODS, candidate_from_json
from raysearch.pretraining.outcomes import Scores
from raysearch.pretraining.packs import pretrain
from raysearch.pretraining.random_streams import RandomStream
from raysearch.search.rules import RULES
from raysearch.search.rules.rule import replay
from raysearch.search.spaces import candidate_of, load_space
from raysearch.search.work import Pack
from tests.samples import tumour_rows

SMALL = {"width": 16, "depth": 1, "precision": "float32", "training_steps": 5}


def contrastive(*augmentations, **top):
    return load_space({"contrastive": {"augmentations": augmentations, "corruption_rate": 0.5, **SMALL}, **top})


def outcomes(space):
    return pretrain(space.candidates, tumour_rows(), 0)[1]


def test_an_own_augmentation_changes_the_masked_columns_of_its_own_model_alone(own):
    rows = tumour_rows()
    method = METHODS["contrastive"](contrastive("nudge", "DO").candidates, rows, RandomStream(0))
    clean = rows.train[:20].clone()
    nudged, dropped = method.positives(rows.train[:20], RandomStream(0).on(torch.device("cpu")))
    assert torch.equal(rows.train[:20], clean)
    masked = (dropped != clean) & rows.numeric
    assert masked.any() and torch.allclose((nudged - clean).abs()[masked], torch.tensor(0.5))
    assert torch.equal(nudged[(dropped != 0) | ~rows.numeric], clean[(dropped != 0) | ~rows.numeric])


def test_pairs_list_the_papers_augmentations_first(own):
    assert [each.label for each in contrastive("nudge+DO", "DO+nudge").candidates] == ["DO+nudge 0.5"]


def test_an_own_score_is_taken_on_each_models_embedding(own):
    space, rows = contrastive("nudge", "MR", scores="spread"), tumour_rows()
    weights, found = pretrain(space.candidates, rows, 0)
    expected = space.candidates[0].mlp(rows.n_inputs)(weights, rows.validation).std(1).mean(1)
    assert [each.scores["spread"] for each in found] == pytest.approx(expected.tolist())


def test_a_score_that_is_not_finite_ranks_last_and_leaves_the_model_usable(own):
    own.load("embedding.std(0).mean()", "torch.nan")
    (outcome,) = outcomes(contrastive("MR", scores="spread"))
    assert outcome.status == "ok" and outcome.scores.own == {"spread": None} and outcome.scores["spread"] == -math.inf


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    return rows", "    return rows[0]", "'nudge' must return a tensor like batch.rows"),
        ("embedding.std(0).mean()", "embedding.std(0)", "'spread' must return one number"),
    ],
)
def test_a_wrong_result_names_the_extension(own, old, new, message):
    own.load(old, new)
    with pytest.raises(ValueError, match=message):
        outcomes(contrastive("nudge", scores="spread"))


def test_a_method_cannot_train_one_network_and_save_another(own):
    own.load("self.head = ext", "self.encoder = ext")
    with pytest.raises(TypeError, match="candidate's `mlp`"):
        outcomes(load_space({"rebuild": SMALL}))


def test_a_gpu_does_not_replay_an_augmentation_with_randomness_of_its_own(own, monkeypatch):
    @extensions.augmentation
    def on_the_host(batch):
        return batch.rows + random.random()

    monkeypatch.setattr(graphs, "can_capture", lambda device: True)
    monkeypatch.setattr(graphs, "failures", {})
    for name, replayable in (("nudge", True), ("on_the_host", False)):
        method = METHODS["contrastive"](contrastive(name).candidates, tumour_rows(), RandomStream(0))
        assert method.schedule().replayable == replayable == (not graphs.failures)


@pytest.mark.parametrize("method", ["contrastive", "squash"])
def test_a_pack_carries_its_code_to_a_process_that_lacks_the_files(own, monkeypatch, method):
    space = contrastive("nudge", scores="spread") if method == "contrastive" else load_space({"squash": SMALL})
    expected, sent = outcomes(space), pickle.dumps(Pack("table", 0, space.candidates))
    own.forget()
    sys.path.remove(str(own.path.parent.resolve()))
    monkeypatch.setattr(registry, "_THIS_PROCESS", "a worker")
    monkeypatch.setattr(registry, "_installed", {})
    assert outcomes(pickle.loads(sent)) == expected
    assert "own_helper" not in sys.modules


def test_what_cannot_be_sent_is_named(own):
    lock = threading.Lock()

    @extensions.score
    def locked(embedding, rows):
        return lock.locked()

    with pytest.raises(InputError, match="the score 'locked' cannot be sent to the workers"):
        registry.Bundle.of_registered()


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("SIZE = 0.5", "\n# A comment.\nSIZE = 0.5", []),
        ("-scores[candidate]", "scores[candidate]", []),
        ("SIZE = 0.5", "SIZE = 0.6", ["augmentation 'nudge'"]),
        ("values > 0", "values > 1", ["augmentation 'nudge'"]),
        ("std(0)", "std(1)", ["score 'spread'"]),
        ("tanh", "sin", ["method 'squash'"]),
        ("square()", "abs()", ["method 'rebuild'", "method 'squash'"]),
        ("penalty: float = 0.0", "penalty: float = 0.1", ["method 'rebuild'", "method 'squash'"]),
    ],
)
def test_a_digest_follows_the_code_that_an_extension_uses_and_no_other(own, old, new, changed):
    def digests():
        return contrastive("nudge", rebuild={}, squash={}, scores="spread").extension_digests()

    before = digests()
    own.load(old, new)
    assert [name for name, digest in digests().items() if digest != before[name]] == changed


def test_an_annotation_may_name_what_only_a_type_checker_imports(own):
    own.load("def signs(values):", "def signs(values: Tensor) -> Tensor:")
    sent = registry.Bundle.of_registered().pickles
    own.forget()
    registry.Bundle(sent, "another process").install()
    assert outcomes(contrastive("nudge"))[0].status == "ok"


def test_a_digest_follows_the_arrays_that_an_extension_reads(own):
    def digest(value):
        own.load("SIZE = 0.5", f"SIZE = torch.tensor([{value}])")
        return contrastive("nudge").extension_digests()

    assert digest(0.5) == digest(0.5) != digest(0.6)


def test_a_saved_candidate_keeps_its_key_and_label_whatever_becomes_of_its_class(own):
    candidate = candidate_of({"method": "rebuild", "penalty": 0.1, "width": 16})
    saved = candidate.to_json()
    assert candidate_from_json(saved) == candidate
    for change in (lambda: own.load("penalty: float = 0.0", "penalty: float = 0.1"), own.forget):
        change()
        found = candidate_from_json(saved)
        assert (found.key, found.label, found.columns()) == (candidate.key, "Rebuild 0.1", candidate.columns())
        assert found.to_json() == saved


def test_a_space_takes_the_functions_themselves_where_no_decorator_ran(own):
    module = sys.modules["own_extensions"]
    own.forget()
    space = load_space(
        {
            "contrastive": {"augmentations": module.nudge, "corruption_rate": 1},
            module.Rebuild: {},
            "scores": [module.spread],
        }
    )
    assert list(space.extension_digests()) == ["augmentation 'nudge'", "method 'rebuild'", "score 'spread'"]


def test_an_own_rule_is_sent_usable_models_alone_and_must_pick_among_them(own):
    space = contrastive("MR", "DO", "GN")
    table = dict(zip(space.candidates, [Scores(1, 0, 0, 9), None, Scores(2, 0, 0, 9)], strict=True))

    @extensions.rule(n_candidates=4)
    def refine(space, seed):
        scores = yield space.candidates
        longer = max(scores, key=lambda each: scores[each]["uniformity"]).replace(training_steps=99)
        yield longer
        return longer

    @extensions.rule
    def blind(space, seed):
        yield space.candidates
        return space.candidates[1]

    rule = RULES["refine"](space, 0)
    (pick,) = replay(rule, lambda each: [table.get(each, Scores(0, 0, 0, 9))]).candidates
    assert (pick.label, pick.training_steps, rule.n_candidates) == ("GN 0.5", 99, 4)
    assert replay(rule, lambda each: [None]).candidates == ()
    with pytest.raises(InputError, match=r"picked DO 0\.5, which is untrained or unusable"):
        replay(RULES["blind"](space, 0), lambda each: [table[each]])
    with pytest.raises(InputError, match=r"Add `scores: \[spread\]`"):
        replay(RULES["widest"](space, 0), lambda each: [table[each]])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("def nudge", "def MR", "already uses the name 'MR'"),
        ("def spread", "def width", "already uses the name 'width'"),
        ("def widest", "def balance", "already uses the name 'balance'"),
        ('"rebuild"', '"stab"', "already uses the name 'stab'"),
        ('method: str = "rebuild"', "", "needs the method's name"),
        ("penalty: float", "steps: float", "'steps' of rebuild has the name of a column"),
        ("def loss", "def lost", "with a `loss`"),
        ("spread(embedding, rows)", "spread(embedding)", r"takes \(embedding, rows\)"),
        ("yield space", "space", "must yield"),
        ("SIZE = 0.5", "SIZE = 1 / 0", "line 6: ZeroDivisionError"),
        ("from own_helper", "from no_such_helper", "line 3: No module named 'no_such_helper'"),
    ],
)
def test_a_mistake_in_the_file_is_named(own, old, new, message):
    with pytest.raises(InputError, match=rf"own_extensions\.py.*{message}"):
        own.load(old, new)


def test_a_file_with_a_librarys_name_is_refused(own, tmp_path):
    (tmp_path / "torch.py").write_text("")
    with pytest.raises(InputError, match="is taken"):
        load_extensions(tmp_path / "torch.py")
    with pytest.raises(InputError, match=r"neither a \.py file nor a folder"):
        load_extensions(tmp_path / "absent.py")
