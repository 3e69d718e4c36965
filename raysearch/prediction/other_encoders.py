"""Find the encoders of other methods that a search trained, to offer them beside its pick."""

from pathlib import Path

from raysearch.encoder.saved import SavedEncoder, SavedModel
from raysearch.runs.folder import MANIFEST, RunFolder


def other_encoders(run: Path, pick: SavedEncoder) -> list[SavedModel]:
    """Return the most uniform usable model of each method, unless that method alone makes up the pick."""
    if not (run / MANIFEST).exists():
        return []
    folder, picked = RunFolder(run), {model.candidate.method for model in pick.models}
    usable = [
        (scores.uniformity, record.id.key, record.candidate)
        for record in folder.journal.latest().values()
        if (scores := record.outcome.usable_scores)
        and {record.candidate.method} != picked
        and not record.candidate.has_own_network  # which would tie the saved model to the user's code
        and folder.weights_path(record.id.key).exists()
    ]
    best = {candidate.method: candidate for *_, candidate in sorted(usable)}
    return [SavedModel.load(candidate, folder.weights_path(candidate.key)) for candidate in best.values()]
