"""`predict`: apply a trained model to every row of a table, a batch at a time."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from raysearch.errors import InputError
from raysearch.prediction.predictor import PREDICTION, PROBABILITY, Predictor
from raysearch.tables.files.overwriting import check_output, ends_in_columns
from raysearch.tables.files.reading import is_untyped
from raysearch.tables.files.reading_options import INFERRED, ReadingOptions
from raysearch.tables.files.writing import write_batches
from raysearch.tables.names import listed
from raysearch.tables.streaming import Steps, stream_table


def predict(
    model: Path,
    table: Path,
    output: Path,
    *,
    decimal: str | None = None,
    reading: ReadingOptions = INFERRED,
    force: bool = False,
) -> int:
    """Write the id columns, the prediction and each class's probability, and return how many rows there were."""
    is_earlier = ends_in_columns(PREDICTION, f"(?s){PROBABILITY}.*")
    check_output(output, table=table, folder=model, is_earlier=is_earlier, force=force)
    predictor = Predictor.load(model)
    ids = predictor.preprocessor.ids
    if clashing := sorted(set(ids) & set(predictor.output_names)):
        raise InputError(f"id column {listed(clashing)} has the name of an output column. Rename it and select again.")

    def predicted(steps: Steps) -> Iterator[pa.Table]:
        for carried, inputs in steps:
            columns = predictor.columns(predictor.ensemble.predict(inputs))
            yield pa.table(dict(zip(ids, carried.columns, strict=True)) | columns)

    def write(steps: Steps) -> int:
        return write_batches(predicted(steps), output, untyped=ids if is_untyped(table) else ())

    return stream_table(predictor.preprocessor, table, write, width=predictor.width, reading=reading, decimal=decimal)
