"""`trainable` and `BalanceSearcher` in a user's own Tuner, on real Ray Tune."""

import math
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import optuna
import pytest
import torch
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch

from raysearch import TabularEncoder, extensions
from raysearch.errors import InputError
from raysearch.pretraining.registry import REGISTERED
from raysearch.search import devices
from raysearch.search.spaces import candidate_of
from raysearch.tables.splits import split_rows
from raysearch.tune import BalanceSearcher, ray_session, trainable
from tests.in_process import skip_reports, train_in_process
from tests.samples import tumours

TABLE = tumours()
SMALL = {"width": 32, "depth": 2, "batch_size": 32, "precision": "float32"}
CONFIG = {"method": "contrastive", "augmentations": "MR", "corruption_rate": 0.3, **SMALL}
SPACE = {"contrastive": {"augmentations": ["MR", "JM", "halve"], "corruption_rate": [0.2, 0.6], **SMALL}}
SCORES = ["uniformity", "alignment", "shared_alignment"]
CARD = 24 * 2**30


@pytest.fixture(scope="module", autouse=True)
def ray_with_a_logical_gpu():
    with ExitStack() as stack:
        with patch.object(torch.cuda, "device_count", lambda: 1):
            stack.enter_context(ray_session(None))
        yield


@pytest.fixture(scope="module", autouse=True)
def own_extensions():
    with patch.dict(REGISTERED["augmentation"]), patch.dict(REGISTERED["score"]):

        @extensions.augmentation
        def halve(batch):
            return batch.rows / 2

        @extensions.score
        def n_rows(embedding, rows):
            return len(embedding)

        yield


def on_a_pretend_card(trial_type):
    """The trial claims its share of a card that is not there, reports that, and trains on the CPU."""

    class Pretending(trial_type):
        fraction = None

        def _claim_device(self):
            cuda = SimpleNamespace(
                is_available=lambda: True,
                get_device_properties=lambda index: SimpleNamespace(total_memory=CARD),
                set_per_process_memory_fraction=lambda fraction: setattr(self, "fraction", fraction),
            )
            devices.torch = SimpleNamespace(**vars(torch) | {"cuda": cuda})
            assert super()._claim_device().type == "cuda"
            return torch.device("cpu")

        def step(self):
            return super().step() | {"memory_fraction": self.fraction}

    return Pretending


@pytest.fixture(scope="module")
def sampled(tmp_path_factory):
    """Optuna and ASHA on half GPUs. The first trials are a sound one, one that lags, and two unusable ones."""
    ranges = {"corruption_rate": tune.uniform(0.1, 0.8), "temperature": tune.choice([0.1, 1.0, 1e-45])}
    space = CONFIG | ranges | {"learning_rate": tune.choice([1e-5, 3e-3, 10.0])}
    space |= {"depth": 4, "training_steps": 40, "scores": "n_rows"}
    sound = {"corruption_rate": 0.3, "temperature": 0.1, "learning_rate": 3e-3}
    changes = [{}, {"learning_rate": 1e-5}, {"temperature": 1e-45}, {"learning_rate": 10.0}]
    first = [sound | change for change in changes]
    searcher = OptunaSearch(points_to_evaluate=first, sampler=optuna.samplers.TPESampler(seed=0))
    trial = on_a_pretend_card(trainable(TABLE, ignore="target", report_every=10))
    return tune.Tuner(
        tune.with_resources(trial, {"cpu": 1, "gpu": 0.5}),
        param_space=space,
        tune_config=tune.TuneConfig(
            metric="uniformity",
            mode="max",
            search_alg=searcher,
            scheduler=ASHAScheduler(),
            num_samples=6,
            max_concurrent_trials=1,
            reuse_actors=True,
        ),
        run_config=tune.RunConfig(storage_path=str(tmp_path_factory.mktemp("sampled")), verbose=0),
    ).fit()


def test_trials_report_as_they_train_and_keep_to_their_share_of_the_gpu(sampled):
    curve = sampled[0].metrics_dataframe
    assert not sampled.errors and len(sampled) == 6
    assert list(curve["steps"]) == [10, 20, 30, 40] and (curve[SCORES].nunique() == 4).all()
    assert sampled[0].metrics["n_rows"] == len(split_rows(len(TABLE), 0).validation)
    assert {each.metrics["memory_fraction"] for each in sampled} == {0.5 - devices.CUDA_CONTEXT_BYTES / CARD}


@pytest.mark.parametrize("score", SCORES)
def test_an_unusable_model_is_never_the_best_and_leaves_no_encoder(sampled, score):
    assert [sampled[number].metrics["model_status"] for number in (2, 3)] == ["diverged", "collapsed"]
    assert sampled.get_best_result(score, "max").metrics["model_status"] == "ok"
    for number in (2, 3):
        assert sampled[number].metrics[score] == -math.inf
        with pytest.raises(InputError, match="holds no encoder"):
            TabularEncoder.load(sampled[number].checkpoint.path)


def test_a_trial_that_asha_stopped_leaves_the_encoder_of_its_last_report(sampled):
    stopped = sampled[1]
    encoder = TabularEncoder.load(stopped.checkpoint.path)
    assert stopped.metrics["steps"] == encoder.results_["kept_step"].item() < 40
    assert encoder.results_["uniformity"].item() == stopped.metrics["uniformity"]
    assert encoder.pick_ == (candidate_of(stopped.config),) and encoder.ignore == ("target",)
    assert "target" not in encoder.columns_ and np.isfinite(encoder.transform(TABLE)).all()
    assert len(list(Path(stopped.path).glob("checkpoint_*"))) == 1


def packed_search(monkeypatch, **options):
    train_in_process(monkeypatch)
    skip_reports(monkeypatch)
    return TabularEncoder(searcher="balance", ignore="target", seed=2, max_steps=12, **options).fit(TABLE)


def test_the_balance_searcher_scores_picks_and_embeds_as_the_packed_search(tmp_path, monkeypatch):
    searcher = BalanceSearcher(SPACE)
    results = tune.Tuner(
        trainable(TABLE, ignore="target", seed=2, max_steps=12, report_every=7),
        tune_config=tune.TuneConfig(search_alg=searcher, num_samples=-1, max_concurrent_trials=2, reuse_actors=True),
        run_config=tune.RunConfig(storage_path=str(tmp_path), verbose=0),
    ).fit()
    packed = packed_search(monkeypatch, space=SPACE)
    expected = packed.results_.set_index("key")[SCORES]
    assert len(results) == len(expected) == 7
    for result in results:
        found = [result.metrics[name] for name in SCORES]
        assert found == pytest.approx(list(expected.loc[candidate_of(result.config).key]), rel=1e-4)
    assert (candidate_of(searcher.pick),) == packed.pick_ and set(searcher.why) <= set(packed.why_)
    encoder = TabularEncoder.load(searcher.picked_result(results).checkpoint.path)
    np.testing.assert_allclose(encoder.transform(TABLE), packed.transform(TABLE), atol=1e-3)

    later = BalanceSearcher(SPACE)
    later.restore_from_dir(results.experiment_path)
    assert later.picked_result(results).config == searcher.pick


@pytest.fixture
def trial_of(tmp_path, monkeypatch):
    """Make a trial in this process, as Tune does in an actor."""
    monkeypatch.setattr(devices, "claim_device", lambda share: torch.device("cpu"))
    monkeypatch.setattr("ray.tune.trainable.trainable.DEFAULT_STORAGE_PATH", str(tmp_path))
    return lambda config, table=TABLE, **options: trainable(table, **options)(config)


def test_without_fusion_the_checkpoint_is_the_network_of_the_paper(trial_of, tmp_path, monkeypatch):
    packed = packed_search(monkeypatch, space=SPACE, fuse=False)
    config = packed.pick_[0].model_dump(mode="json")
    trial = trial_of(config, ignore="target", seed=2, max_steps=12, fuse=False)
    assert trial.train()["done"]
    encoder = TabularEncoder.load(trial.save(str(tmp_path / "saved")).checkpoint.path)
    assert encoder.fuse is False and encoder.transform(TABLE).shape == (len(TABLE), 32)
    np.testing.assert_allclose(encoder.transform(TABLE), packed.transform(TABLE), atol=1e-4)


def test_a_paused_trial_goes_on_from_its_checkpoint(trial_of, tmp_path):
    first, second, reseeded = (
        trial_of(CONFIG | seed, ignore="target", report_every=7) for seed in ({}, {"seed": 0}, {"seed": 1})
    )
    assert first.train()["uniformity"] != reseeded.train()["uniformity"]
    second.restore(first.save(str(tmp_path / "saved")))
    expected, found = first.train(), second.train()
    assert found["steps"] == 14 and [found[name] for name in SCORES] == [expected[name] for name in SCORES]


def test_an_untrained_control_of_an_array_is_scored_once(trial_of):
    result = trial_of({"method": "control", "width": np.int64(32)}, TABLE.iloc[:, 1:8].to_numpy()).train()
    assert result["done"] and result["steps"] == 0 and result["uniformity"] > 0 and result["alignment"] == -math.inf


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({}, "method: is missing"),
        (CONFIG | {"temprature": 1}, "Did you mean 'temperature'"),
        (CONFIG | {"corruption_rate": 1.5}, r"corruption_rate: .* 1 \(got 1.5\)"),
        (CONFIG | {"seed": -1}, "the config's seed is -1"),
        (CONFIG | {"augmentations": "GN"}, "GN, which needs a numeric column"),
    ],
)
def test_a_bad_config_is_the_error_of_its_trial(trial_of, config, message):
    trial = trial_of(config, only=["texture", "size"])
    with pytest.raises(InputError, match=message):
        trial.train()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"ignore": "targte"}, "Did you mean 'target'"), ({"report_every": 0}, "report_every is 0")],
)
def test_bad_options_are_refused_before_any_trial(options, message):
    with pytest.raises(InputError, match=message):
        trainable(TABLE, **options)
