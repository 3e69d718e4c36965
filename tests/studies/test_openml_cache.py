import pandas as pd
import pytest

from raysearch.errors import InputError, RaysearchError
from raysearch.studies.labelled import load_tables
from raysearch.studies.openml.cache import cache_folder, find_intact, openml_frames, store
from tests.studies.openml_server import Dataset, serving

FRAME = pd.DataFrame({"x": [1.0, 2.0]})


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir()
    for variable in ("HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(home))
    monkeypatch.setenv("RAYSEARCH_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "*")
    return home


@pytest.fixture
def server(home, monkeypatch):
    flagged = Dataset(fields={"default_target_attribute": "class", "row_id_attribute": "note"})
    with serving({31: flagged, 38: Dataset(), 61: flagged}) as server:
        monkeypatch.setenv("RAYSEARCH_OPENML_SERVER", server.url)
        yield server


def test_only_absent_or_damaged_tables_are_fetched(server, home, caplog):
    with pytest.raises(InputError, match="999 does not exist"):
        load_tables(["credit-g", "sick", "999"], None)
    assert server.downloads == [31, 38]

    folder = cache_folder(server.url)
    [sick] = folder.glob("38-*")
    sick.write_bytes(sick.read_bytes()[:-100])
    fetched = load_tables(["61", "Credit-G", "sick"], None)
    assert server.downloads == [31, 38, 61, 38]
    assert "credit-g keeps 'note', which OpenML marks" in caplog.text

    server.datasets.clear()
    cached = load_tables(["61", "Credit-G", "sick"], None)
    assert [table.name for table in cached] == ["openml-61", "credit-g", "sick"]
    for table, before in zip(cached, fetched, strict=True):
        assert table.features.equals(before.features)
        note = {} if table.name == "openml-61" else {"note": "category"}
        assert table.features.dtypes.to_dict() == {"height": "float64", "colour": "category", **note}
        assert table.labels.tolist() == [1, 0, 0, 1]
    assert sorted(path.name[:2] for path in folder.iterdir()) == ["31", "38", "61"]
    assert list(home.iterdir()) == []


def test_flags_in_a_copy_cached_by_the_first_release_name_columns(server):
    frame = pd.DataFrame({"x": [1.0], "a": [1.0], "b c": [1.0], "d,x": [1.0], "class": ["y"]})
    frame.attrs = {"target": "class", "flagged": ['"a", "b c"', "d,x", "gone"]}
    cache_folder(server.url).mkdir(parents=True)
    store(cache_folder(server.url), 7, frame)
    assert openml_frames({"seven": 7})["seven"].attrs["flagged"] == ["a", "b c", "d,x"]


def test_a_typo_is_caught_before_anything_is_fetched(server):
    with pytest.raises(InputError, match="Did you mean 'sick'"):
        load_tables(["credit-g", "sikc"], None)
    assert server.downloads == []


def test_a_cache_that_cannot_be_written_names_its_variable(server, tmp_path):
    (tmp_path / "cache").write_text("a file in the way")
    with pytest.raises(RaysearchError, match="RAYSEARCH_CACHE_DIR"):
        load_tables(["credit-g"], None)


def test_the_default_cache_is_the_users_and_apart_for_each_server(home, monkeypatch):
    monkeypatch.delenv("RAYSEARCH_CACHE_DIR")
    assert cache_folder("http://127.0.0.1:1/api").is_relative_to(home)
    assert cache_folder("http://127.0.0.1:1/api") != cache_folder("http://127.0.0.1:2/api")


def test_one_changed_byte_is_noticed(tmp_path):
    path = store(tmp_path, 31, FRAME)
    assert find_intact(tmp_path, 31) == path
    assert find_intact(tmp_path, 3) is None
    content = bytearray(path.read_bytes())
    content[20] ^= 1
    path.write_bytes(content)
    assert find_intact(tmp_path, 31) is None


def test_an_interrupted_write_leaves_nothing(tmp_path, monkeypatch):
    def write_half(frame, path, **options):
        path.write_bytes(b"PAR1")
        raise KeyboardInterrupt

    monkeypatch.setattr(pd.DataFrame, "to_parquet", write_half)
    with pytest.raises(KeyboardInterrupt):
        store(tmp_path, 31, FRAME)
    assert list(tmp_path.iterdir()) == []
