"""The default embedding under a plain linear model: against raw features, with parts added, and with other picks."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics import pairwise_distances, roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from benchmarks.accuracy.cases import Case, Result, Searched
from raysearch.prediction.control import untrained
from raysearch.prediction.folds import LOPSIDED
from raysearch.prediction.views import Representation, Views
from raysearch.search.rules.ranks import by_balance
from raysearch.search.spaces import Space, load_space

DEFAULT, UNIFORMITY = "Default embedding", "Best 4 of 16 by uniformity"
_ADDED_SHARE, _RANDOM_PICKS, _SELECTION_STEPS = 0.3, 3, 300


def measure_embedding(case: Case, folder: Path) -> Iterator[Result]:
    searched = Searched.of(case, folder / "default")
    encoder, n_seen = searched.encoder(), len(searched.seen)
    views = Views(Representation.fit(encoder, searched.seen), np.concatenate([searched.seen, searched.test]))
    embedding, ranks = views["embedding"], views["ranks"]
    gamma = 1 / pairwise_distances(ranks[:200], metric="manhattan").mean()
    kernel = Nystroem("laplacian", gamma=gamma, n_components=min(512, n_seen), random_state=0).fit(ranks[:n_seen])

    def with_part(part: np.ndarray) -> np.ndarray:
        scale = np.sqrt(_ADDED_SHARE * embedding[:n_seen].var(axis=0).sum() / part[:n_seen].var(axis=0).sum())
        return np.c_[np.sqrt(1 - _ADDED_SHARE) * embedding, scale * (part - part[:n_seen].mean(axis=0))]

    for method, rows in {
        DEFAULT: embedding,
        "Raw features": views["inputs"],
        "Untrained encoders, fused": untrained(encoder, searched.plan.sample, case.seed).embed(views["inputs"]),
        "--keep 1": searched.encoder(searched.selection.picks[:1]).embed(views["inputs"]),
        "Default, standardised": StandardScaler().fit(embedding[:n_seen]).transform(embedding),
        "Default with 30% L1 kernel": with_part(kernel.transform(ranks)),
        "Default with 30% diffusion": with_part(views["diffused"]),
    }.items():
        yield from case.probe(method, rows[:n_seen], rows[n_seen:])

    if not case.is_regression and (counts := np.bincount(case.labels)).max() > LOPSIDED * n_seen:
        for method, rows in (("Raw features", views["inputs"]), (DEFAULT, embedding)):
            distances, _ = NearestNeighbors(n_neighbors=10).fit(rows[:n_seen]).kneighbors(rows[n_seen:])
            auc = roc_auc_score(case.test_labels != counts.argmax(), distances.mean(axis=1))
            yield {"method": method, "labels": 0, "anomaly AUC": 100 * auc}


def measure_selection(case: Case, folder: Path) -> Iterator[Result]:
    """Fuse four of 16 contrastive candidates, chosen in several ways."""
    base = load_space("default").replace(training_steps=_SELECTION_STEPS)
    varied = [base.replace(corruption_rate=(rate,), temperature=heat) for rate in (0.15, 0.6) for heat in (0.1, 0.6)]
    space = Space("sixteen", tuple(each for space in varied for each in space.candidates))
    searched = Searched.of(case, folder / "selection", space=space)
    records = sorted(searched.folder.journal.latest().values(), key=lambda record: record.id.key)
    scores = {each.candidate: [each.outcome.usable_scores] for each in records if each.outcome.usable_scores}
    usable, rng = list(scores), np.random.default_rng([case.seed, *case.name.encode()])
    for method, picks in [
        (UNIFORMITY, sorted(usable, key=lambda each: -scores[each][0].uniformity)),
        ("Best 4 of 16 by the sum of two ranks", list(by_balance(scores, "shared_alignment"))),
        *(("Random 4 of 16", [usable[i] for i in rng.permutation(len(usable))]) for _ in range(_RANDOM_PICKS)),
    ]:
        yield from case.probe(method, *searched.embedded(searched.encoder(picks[:4])))
