"""What a later command finds in a run folder. Scores are made up, so neither Ray nor training is needed."""

import errno
import random
import resource
from dataclasses import replace

import numpy as np
import pytest

from raysearch.errors import InputError
from raysearch.files import write_atomically
from raysearch.pretraining.outcomes import Outcome, Scores
from raysearch.runs.folder import RunFolder
from raysearch.runs.records import Record
from raysearch.search.dispatch import Search
from raysearch.search.rules.rule import Pick
from raysearch.search.spaces import Space, load_space
from raysearch.search.work import FailedPack, TrainedPack
from raysearch.studies.cc18.plan import Protocol, plan_cc18
from raysearch.studies.labelled import LabelledTable
from raysearch.tables.columns import ColumnChoices
from raysearch.workflows.select_plan import plan_select
from tests.faults.commands import small_table
from tests.in_process import run_made_up


def made_up(pack):
    def outcome(model):
        draw = random.Random(str(model)).random
        return Outcome("ok", scores=Scores(draw(), -draw(), -draw(), 10.0))

    pairs = zip(pack.candidates, pack.ids, strict=True)
    return TrainedPack([Record(pack.table, pack.seed, each, outcome(model)) for each, model in pairs], {})


def study(splits=1, **protocol):
    table = LabelledTable("table", small_table(), np.arange(200) % 2)
    return plan_cc18([table], load_space("paper"), Protocol(splits, **protocol))


def run(plan, folder, train=made_up, **options):
    with folder.claim(plan.manifest):
        return run_made_up(train, plan.searches, plan.candidates, plan.workloads, folder, **options)


def models(packs):
    return sorted(model for pack in packs for model in pack.ids)


@pytest.fixture
def folder(tmp_path):
    return RunFolder(tmp_path / "run")


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return run(study(), RunFolder(tmp_path_factory.mktemp("whole")))


def test_a_study_stopped_after_every_pack_forms_the_same_packs(whole, folder):
    reference, expected = whole
    plan, packs = study(), []
    for _ in expected:
        selections, handed_out = run(plan, folder, stop_after=1)
        packs += handed_out
    assert set(packs) == set(expected)
    assert selections == reference


def test_more_splits_train_only_new_models(folder, tmp_path):
    _, first = run(study(1), folder)
    grown, second = run(study(2), folder)
    assert not set(models(first)) & set(models(second))
    assert {model.seed for model in models(second)} == {1}
    assert grown == run(study(2), RunFolder(tmp_path / "at once"))[0]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"command": "select"}, "it was made by `cc18`"),
        ({"tables": {"table": "other rows"}}, "the rows or columns of 'table' differ"),
        ({"tables": {}}, "which this command leaves out"),
        ({"scope": {}}, "it has splits that this command leaves out"),
    ],
)
def test_a_different_search_is_refused_before_anything_is_touched(folder, change, reason):
    plan = study()
    run(plan, folder, stop_after=1)
    with folder.journal.path.open("ab") as journal:
        journal.write(b"[torn")
    before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.path.iterdir()}
    with pytest.raises(InputError, match=reason):
        run(replace(plan, manifest=plan.manifest.model_copy(update=change)), folder)
    assert {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.path.iterdir()} == before


def test_a_folder_of_other_files_is_refused(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match="is not a run folder"):
        run(study(), RunFolder(tmp_path))
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_record_torn_anywhere_is_dropped(folder):
    plan = study()
    _, (kept, torn) = run(plan, folder, stop_after=2)
    content = folder.journal.path.read_bytes()
    for end in (content.index(b"\n") + 2, len(content) - 100, len(content) - 1):
        folder.journal.path.write_bytes(content[:end])
        assert list(folder.journal.latest()) == kept.ids
        assert run(plan, folder, stop_after=1)[1] == [torn]
        assert folder.journal.path.read_bytes() == content


def test_damage_inside_the_journal_is_not_passed_over(folder):
    run(study(), folder, stop_after=2)
    folder.journal.path.write_bytes(folder.journal.path.read_bytes()[10:])
    with pytest.raises(InputError, match=r"is damaged .* Delete that line"):
        run(study(), folder)


def test_a_disk_that_fills_in_mid_record_loses_that_pack_alone(whole, folder):
    plan = study()
    _, before = run(plan, folder, stop_after=3)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (folder.journal.path.stat().st_size + 100, limits[1]))
    try:
        with pytest.raises(OSError, match=r"journal\.jsonl"):
            run(plan, folder)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not folder.journal.path.read_bytes().endswith(b"\n")
    selections, after = run(plan, folder)
    assert models(before + after) == models(whole[1])
    assert selections == whole[0]


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_atomically(tmp_path / "file", b"old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match=str(tmp_path)):
        write_atomically(tmp_path / "file", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_model_too_large_on_its_own_fails_alone_and_the_next_run_tries_it_again(whole, folder):
    large = whole[1][0].ids[3]
    run(study(), folder, lambda pack: FailedPack("out of memory", True) if large in pack.ids else made_up(pack))
    assert [model for model, record in folder.journal.latest().items() if record.outcome.status == "failed"] == [large]
    selections, packs = run(study(), folder)
    assert packs[0].ids == [large]
    assert selections == whole[0]


def test_a_rule_may_ask_for_nothing_or_for_one_candidate_twice(tmp_path):
    candidate = load_space("paper").candidates[0]

    class Awkward:
        def walk(self):
            assert (yield []) == {}
            return Pick(tuple((yield [candidate, candidate])), ())

    searches = [Search("", Awkward(), "table", (0,))]
    selections, packs = run_made_up(made_up, searches, [candidate], study().workloads, RunFolder(tmp_path))
    assert [pack.candidates for pack in packs] == [selections[0].picks] == [(candidate,)]


def test_a_warning_from_many_trials_is_shown_once(folder, monkeypatch):
    shown = []
    monkeypatch.setattr("raysearch.search.dispatch.logger.warning", lambda _, message: shown.append(message))
    run(study(), folder, lambda pack: replace(made_up(pack), warnings=("It trains eagerly.",)), stop_after=3)
    assert shown == ["It trains eagerly."]


def test_a_new_rate_costs_the_balance_rule_its_singles_and_one_pair(folder):
    def n_trained(rates):
        singles = load_space("paper").candidates[:24]
        space = Space("s", tuple(dict.fromkeys(each.replace(corruption_rate=(r,)) for each in singles for r in rates)))
        plan = plan_select(small_table(), "table", ColumnChoices(), space, searcher="balance", run=folder.path)
        return len(models(run(plan, folder)[1]))

    assert n_trained((0.2, 0.4, 0.6, 0.8)) == 25
    assert n_trained((0.2, 0.4, 0.6, 0.8, 0.9)) == 7  # the pair draws from all rates, so it is new too
