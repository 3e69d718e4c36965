"""The options that an encoder was trained with, under the names of `TabularEncoder`'s parameters."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from raysearch.encoder.saved import SavedEncoder
from raysearch.runs.folder import MANIFEST, RunFolder
from raysearch.runs.table_summary import TableSummary
from raysearch.tables.columns import IGNORED
from raysearch.tables.features import OneHot, Scaled


def options_of(encoder: SavedEncoder, run: Path) -> dict[str, Any]:
    """Return the saved options, or for an encoder of format 1 those that its folder reveals.

    That format did not record every column that was left out, so `only` names the ones that were not.
    """
    if encoder.options is not None:
        return {name: tuple(value) if isinstance(value, list) else value for name, value in encoder.options.items()}
    features = encoder.preprocessor.features
    options: dict[str, Any] = {
        "ids": encoder.preprocessor.ids,
        "ignore": ignored_columns(run),
        "only": tuple(encoder.preprocessor.columns),
        "categorical": tuple(each.name for each in features if isinstance(each, OneHot) and _needs_option(each)),
        "numeric": tuple(
            each.name
            for each in features
            if isinstance(each, Scaled) and each.kind == "numeric" and each.stray_is_missing
        ),
    }
    options = {name: columns for name, columns in options.items() if columns}
    options["fuse"] = encoder.input_scaler is not None
    if (run / MANIFEST).exists():
        settings = RunFolder(run).manifest().settings
        options |= {flag.lstrip("-").replace("-", "_"): value for flag, value in settings.items() if value is not None}
    return options


def ignored_columns(run: Path) -> tuple[str, ...]:
    summary = TableSummary.load(run)
    return tuple(column.name for column in summary.columns if column.remark == IGNORED) if summary else ()


def _needs_option(feature: OneHot) -> bool:
    """Return whether the column would be read otherwise without --categorical."""
    with suppress(ValueError):
        return feature.keep_case or bool([float(category) for category in feature.categories])
    return False
