import pytest

from raysearch import TabularEncoder
from tests.in_process import TINY_SPACE, skip_reports


@pytest.fixture(scope="session")
def space(tmp_path_factory):
    path = tmp_path_factory.mktemp("space") / "tiny.yaml"
    path.write_text(TINY_SPACE)
    return str(path)


@pytest.fixture
def encoder(space, monkeypatch):
    skip_reports(monkeypatch)
    return TabularEncoder(space=space, searcher="exhaustive", fuse=False, max_steps=3)
