import sys

import pytest

from raysearch.cli.extensions import load_extensions
from raysearch.pretraining.registry import REGISTERED
from raysearch.search.rules import RULES

HELPER = "def signs(values):\n    return (values > 0).float() * 2 - 1\n"
OWN = """
import torch
from own_helper import signs
from raysearch import extensions

SIZE = 0.5


@extensions.augmentation
def nudge(batch):
    rows = batch.rows
    rows += SIZE * signs(batch.random.normal(*rows.shape)) * batch.numeric
    return rows


@extensions.score
def spread(embedding, rows):
    return embedding.std(0).mean()


class RebuildCandidate(extensions.Candidate):
    method: str = "rebuild"
    penalty: float = 0.0

    @property
    def label(self):
        return f"Rebuild {self.penalty}"


@extensions.method
class Rebuild(extensions.Method):
    candidate_type = RebuildCandidate

    def __init__(self, candidates, rows, random_stream):
        super().__init__(candidates, rows, random_stream)
        self.head = extensions.Mlp("head", (self.settings.width, rows.n_inputs), linear_output=True)

    def loss(self, weights, batch):
        encoded = self.encoder(weights, batch[0], training=True)
        errors = (self.head(weights, encoded) - batch[0]).square().mean((1, 2))
        return errors + self.settings.penalty * encoded.mean((1, 2))


class Squashed(extensions.Mlp):
    def __call__(self, weights, x, **options):
        return super().__call__(weights, x, **options).tanh()


class SquashCandidate(RebuildCandidate):
    method: str = "squash"

    def mlp(self, n_inputs):
        return Squashed("encoder", (n_inputs, self.width))


@extensions.method
class Squash(Rebuild):
    candidate_type = SquashCandidate


@extensions.rule
def widest(space, seed):
    scores = yield space.candidates
    return sorted(scores, key=lambda candidate: -scores[candidate]["spread"])
"""


class OwnFile:
    """A user's file of extensions, with a helper beside it."""

    def __init__(self, folder):
        self.path = folder / "own_extensions.py"
        self._rules = dict(RULES)

    def load(self, old="", new=""):
        self.forget()
        assert old in OWN + HELPER
        self.path.with_name("own_helper.py").write_text(HELPER.replace(old, new))
        self.path.write_text(OWN.replace(old, new))
        load_extensions(self.path)
        return sys.modules["own_extensions"]

    def forget(self):
        for name in ("own_extensions", "own_helper"):
            sys.modules.pop(name, None)
        for names in REGISTERED.values():
            names.clear()
        for name in RULES.keys() - self._rules.keys():
            del RULES[name]


@pytest.fixture
def own(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "code").mkdir()
    file = OwnFile(tmp_path / "code")
    file.load()
    yield file
    file.forget()
