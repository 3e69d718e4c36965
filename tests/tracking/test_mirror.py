import itertools
import shutil

from raysearch.tracking.layout import Layout
from tests.tracking.folders import CANDIDATES, HIGH, LOW, failed, run_folder, selection, trained
from tests.tracking.stores import Store

WRITES = {"create_run", "log_batch", "set_terminated", "delete_tag", "delete_run", "log_artifact", "log_text"}


class Crash(Exception):
    pass


class CrashingClient:
    """A real client that stops after a number of writes."""

    def __init__(self, client, writes):
        self.client, self.writes = client, writes

    def __getattr__(self, name):
        if name in WRITES:
            if not self.writes:
                raise Crash
            self.writes -= 1
        return getattr(self.client, name)


def test_a_crash_after_any_write_is_repaired(store, empty_database, tmp_path):
    folder = run_folder(tmp_path / "run", [trained(LOW)], [selection([LOW], [LOW])])
    store.log(folder)
    for writes in itertools.count(1):
        crashed = Store(shutil.copy(empty_database, tmp_path / f"{writes}.db"))
        try:
            crashed.log(folder, CrashingClient(crashed.client, writes))
            break
        except Crash:
            crashed.log(folder)
        assert crashed.contents() == store.contents()
    assert writes == 6  # three for each run


def test_metrics_without_their_digest_are_not_logged_twice(store, tmp_path):
    folder = run_folder(tmp_path / "run", [trained(LOW)])
    store.log(folder)
    whole = store.contents()
    # A batch is several transactions, with the tags last.
    store.client.delete_tag(store.run(LOW.label).info.run_id, "mlflow.raysearch.digest")
    store.log(folder)
    assert store.contents() == whole


def test_a_logged_folder_needs_no_write(store, tmp_path):
    folder = run_folder(tmp_path / "run", map(trained, CANDIDATES), [selection([LOW], CANDIDATES)], command="cc18")
    store.log(folder)
    counting = CrashingClient(store.client, 100)
    store.log(folder, counting)
    assert counting.writes == 100


def test_a_stale_pick_loses_our_tags_and_keeps_those_of_the_user(store, tmp_path):
    store.log(run_folder(tmp_path / "run", [trained(LOW)], [selection([LOW], [LOW])]))
    store.client.set_tag(store.run(LOW.label).info.run_id, "mine", "yes")
    store.log(run_folder(tmp_path / "run", [trained(HIGH)], [selection([HIGH], [LOW, HIGH])]))

    assert store.names("tags.picked = 'true'") == store.names("tags.picked_by = 'balance'") == [HIGH.label]
    assert store.names("tags.mine = 'yes'") == [LOW.label]
    assert store.run("select sick -o run").data.tags["pick"] == HIGH.label


def test_a_model_keeps_the_digest_that_version_0_1_stored(tmp_path):
    """Or a store of that version would have all its models written again."""
    from raysearch.tracking.mirror import _content_tags, _digest_of

    (entry,) = Layout(run_folder(tmp_path / "run")).below_top([trained(LOW)])
    assert (entry.key, _digest_of(entry, _content_tags(entry, "parent"))) == (
        '["sick", 0, "6e6e90b051b4"]',
        "077772b434ee7045",
    )


def test_a_failed_model_is_retrained_into_the_same_run(store, tmp_path):
    store.log(run_folder(tmp_path / "run", [failed(LOW)]))
    first = store.run(LOW.label)
    assert (first.info.status, first.data.tags["reason"]) == ("FAILED", "the worker died")

    store.log(run_folder(tmp_path / "run", [trained(LOW)]))
    second = store.run(LOW.label)
    assert (second.info.run_id, second.info.status) == (first.info.run_id, "FINISHED")
    assert second.data.tags["status"] == "ok" and "reason" not in second.data.tags
    assert store.history(second, "steps") == [(0, 30)]


def test_a_run_that_a_server_made_twice_is_kept_once(store, tmp_path):
    folder = run_folder(tmp_path / "run", [trained(LOW)])
    store.log(folder)
    whole, run = store.contents(), store.run(LOW.label)
    tags = {name: value for name, value in run.data.tags.items() if not name.endswith("digest")}
    store.client.create_run(run.info.experiment_id, run.info.start_time + 1, tags)
    store.log(folder)
    assert store.contents() == whole


def test_what_the_user_deleted_can_be_logged_again(store, tmp_path):
    folder = run_folder(tmp_path / "run", [trained(LOW)])
    store.log(folder)
    whole, search = store.contents(), store.run("select sick -o run").info
    store.client.delete_run(search.run_id)
    store.log(folder)
    assert store.contents() == whole

    store.client.delete_experiment(search.experiment_id)
    store.log(folder)
    assert store.contents() == whole
    assert (
        store.client.get_experiment(store.run("select sick -o run").info.experiment_id).name == "raysearch select (2)"
    )
