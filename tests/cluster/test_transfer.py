import tarfile
from pathlib import Path

import pytest

from raysearch.cluster.archives import unpack
from raysearch.cluster.job import ARCHIVE, Job
from raysearch.cluster.transfer import digest_of, input_files, update_run_folder
from raysearch.errors import InputError, RaysearchError
from raysearch.runs.folder import RunFolder
from raysearch.runs.manifest import Manifest


def run_folder(path, id, journal):
    Path(path).mkdir()
    Path(path, "run.json").write_text(
        Manifest(id=id, command="select", tables={}, settings={}, scope={}).model_dump_json()
    )
    Path(path, "journal.jsonl").write_text(journal)
    return RunFolder(Path(path))


def archive_of(run):
    Path("arrivals").mkdir()
    with tarfile.open("arrivals/parcel.tar", "w") as tar:
        tar.add(run.path, "run")
    return Path("arrivals/parcel.tar")


@pytest.mark.parametrize(("here", "expected"), [("", "1\n2\n"), ("1\ntorn", "1\n2\n"), ("1\n2\n3\n", "1\n2\n3\n")])
def test_the_longer_journal_of_one_run_wins_and_the_users_files_stay(here, expected):
    run = run_folder("mine", "a", here)
    (run.path / "notes.txt").write_text("mine")
    assert update_run_folder(archive_of(run_folder("theirs", "a", "1\n2\n")), run) is None
    assert run.journal.path.read_text() == expected
    assert (run.path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(("id", "here"), [("a", "1\n3\n"), ("b", "1\n")])
def test_work_done_on_both_sides_is_kept_apart(id, here):
    run = run_folder("mine", id, here)
    Path("mine-cluster-1").mkdir()
    aside = update_run_folder(archive_of(run_folder("theirs", "a", "1\n2\n")), run)
    assert aside == Path("mine-cluster-2").resolve()
    assert (run.journal.path.read_text(), RunFolder(aside).journal.path.read_text()) == (here, "1\n2\n")


def test_a_backup_that_conflicts_makes_no_folder():
    run = run_folder("mine", "a", "1\n3\n")
    assert update_run_folder(archive_of(run_folder("theirs", "a", "1\n2\n")), run, final=False) is None
    assert run.journal.path.read_text() == "1\n3\n"
    assert not list(Path().glob("mine-*"))


def test_a_running_job_is_archived_journal_first_and_without_half_written_files():
    run = run_folder("run", "a", "1\n")
    run.save_weights("a", b"weights")
    (run.path / "encoder.json.partial").touch()
    Job(Path.cwd()).wrap()
    with tarfile.open(ARCHIVE) as tar:
        assert tar.getnames() == ["run/journal.jsonl", "run/run.json", "run/weights/a.safetensors"]


@pytest.mark.parametrize(("name", "kind"), [("../outside", tarfile.REGTYPE), ("link", tarfile.SYMTYPE)])
def test_nothing_unpacked_leads_outside_the_folder(name, kind):
    member = tarfile.TarInfo(name)
    member.type, member.linkname = kind, "../outside"
    with tarfile.open("odd.tar", "w") as tar:
        tar.addfile(member)
    with pytest.raises(RaysearchError, match="outside the destination"):
        unpack(Path("odd.tar"), Path("inside"))
    assert list(Path().iterdir()) == [Path("odd.tar")]


def test_a_folder_travels_without_hidden_entries_and_runs():
    Path("data").mkdir()
    Path("data/a.parquet").write_text("a")
    Path("data/.env").write_text("secret")
    run_folder("data/run", "a", "")
    files = input_files({"data_dir": Path("data")})
    assert files == {"inputs/data_dir/data/a.parquet": Path("data/a.parquet")}
    before = digest_of(["cc18"], files)
    Path("data/a.parquet").write_text("b")
    assert len({before, digest_of(["cc18"], files), digest_of(["stab"], files)}) == 3


def test_missing_inputs_are_named():
    with pytest.raises(InputError, match=r"t\.csv does not exist"):
        input_files({"table": Path("t.csv")})
    with pytest.raises(InputError, match="holds no file"):
        input_files({"data_dir": Path()})
