"""`train`: learn to predict a column from the rows in which it is filled."""

from collections.abc import Sequence
from pathlib import Path

from raysearch.encoder.saved import SavedEncoder
from raysearch.prediction.fitting import fit_ensemble
from raysearch.prediction.other_encoders import other_encoders
from raysearch.prediction.predictor import Predictor, check_model_folder
from raysearch.prediction.targets import TO_TRAIN, Target, Task
from raysearch.prediction.views import MAX_GRAPH_ROWS, Representation
from raysearch.tables.files.reading_options import INFERRED, ReadingOptions
from raysearch.workflows.labels import labels_of
from raysearch.workflows.user_table import UserTable


def train(
    run: Path,
    table: Path,
    target: str,
    output: Path,
    *,
    labels: Sequence[Path] = (),
    task: Task | None = None,
    seed: int = 0,
    decimal: str | None = None,
    reading: ReadingOptions = INFERRED,
) -> tuple[Predictor, list[str]]:
    """Save a predictor in `output`, and return it with notes for the user. `labels` are files from `suggest`."""
    check_model_folder(output)
    encoder = SavedEncoder.load(run)
    read = UserTable.read(table, encoder.preprocessor, reading, decimal)
    column = labels_of(read, target, labels, decimal, may_be_new=bool(labels))
    found = column.read(task, TO_TRAIN)
    predictor = fit_predictor(run, encoder, read, column.name, found, seed)
    predictor.save(output)
    return predictor, [*found.notes, *read.notes]


def fit_predictor(
    run: Path, encoder: SavedEncoder, table: UserTable, name: str, target: Target, seed: int
) -> Predictor:
    inputs = table.inputs(target.rows, check=True)
    representation = Representation.fit(encoder, table.sample(MAX_GRAPH_ROWS, seed), other_encoders(run, encoder))
    return Predictor(fit_ensemble(representation, inputs, target.values, target.n_classes, seed), name, target.classes)
